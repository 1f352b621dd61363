"""What the executors and the checks have said so far."""

import math

from planexec import events
from planexec.errors import Status
from planexec.results import Check, Question


class Execution:
    def __init__(self) -> None:
        self.has_begun = False
        self.work_began_at = math.inf
        """When an executor was first asked to work."""
        self.session: events.SessionOpened | None = None
        """The executor's, for as long as it may be carried on."""
        self.parents_session: events.LeftSession | None = None
        """One that a follow-up may start in."""
        self.questions: tuple[Question, ...] = ()
        """What the executor asked, and is waiting to hear."""
        self.answer: str | None = None
        """From `resume --answer`, until an executor has acted on it."""
        self.was_resumed_when_stuck = False
        """The user has been told why the unit in hand cannot be finished, and has asked to go on."""
        self.last_note = ""
        self.notes: dict[str, str] = {}
        """What the executor said of each step that passed, by the step's name."""
        self.not_needed: dict[str, set[str]] = {}
        """The names of the steps that needed no change, each with the files that this excuses."""
        self.advisor_calls = 0
        self.baseline: dict[str, events.Checked] = {}
        self.latest_checks: dict[str, Check] = {}
        """Each check's last result under the plan as it is now approved."""
        self.flaky: set[str] = set()
        """The checks that have failed and then passed on one tree."""
        self.interventions = 0
        """How often a command, the user or a new plan may have changed something that no scan of the tree shows."""
        self.checkpoints: dict[str, tuple[int, int] | None] = {}
        """Where the work of each step's latest try lies, by the step's name."""
        self.weighed: events.Weighed | None = None
        self.continued: events.Continued | None = None
        self.retry_preexisting = False
        """The user has been told of a failure, and has asked for more work all the same."""
        self._is_stuck = False
        self._names: dict[int | None, str] = {}

    @property
    def excused_paths(self) -> set[str]:
        return set().union(*self.not_needed.values())

    def apply(self, event: events.Event) -> None:
        match event:
            case events.ExecutionBegan():
                self.has_begun = True
            case events.SessionOpened(role="executor"):
                self.session = event if event.session else None
                self.parents_session = None
            case events.Followed():
                self.parents_session = event.session
            case events.Restarted() | events.Escalated() | events.SessionEnded():
                self.session = None
            case events.Scoped():
                self._take_steps(event)
            case events.Asked() if self.has_begun:
                self.questions = event.questions
            case events.Resumed():
                self.answer = event.answer or self.answer
                self.was_resumed_when_stuck = self._is_stuck
            case events.Stuck():
                self._is_stuck = True
            case events.Advised(by="user"):
                self.answer = None
                self.interventions += 1
            case events.ToolUsed(tool="Bash"):
                self.interventions += 1
            case events.Checked(baseline=False):
                self._take_check(event.check)
            case events.Approved():
                self.latest_checks.clear()
            case events.Weighed():
                self.weighed = event
            case events.Ended() if event.result.status is Status.FAILED:
                self.flaky.clear()  # the user has been told, and may mend them before resuming
            case events.Attempted():
                self._take_attempt(event)
            case events.NotNeeded():
                name = self._names.get(event.step, "")
                self.not_needed.setdefault(name, set()).update(event.paths)
            case events.PhaseBegan(phase="execute"):
                self.work_began_at = min(self.work_began_at, event.at)
            case events.PhaseBegan(phase="advisor"):
                self.advisor_calls += 1
            case events.Checked(baseline=True):
                self.baseline[event.check.command] = event
            case events.Continued():
                self.continued = event
                self.retry_preexisting = True
            case events.GaveUp(reason="preexisting"):
                self.retry_preexisting = True

    def _take_check(self, check: Check) -> None:
        self.latest_checks[check.command] = check
        if check.flaky:
            self.flaky.add(check.command)

    def _take_steps(self, scoped: events.Scoped) -> None:
        if self._names:
            self.questions = ()  # editing the plan is a way to answer
        self.interventions += 1
        self._names = {step.number: step.name for step in scoped.steps}
        self.session = None
        self._is_stuck = False
        self.was_resumed_when_stuck = False

    def _take_attempt(self, attempted: events.Attempted) -> None:
        self.answer = None
        self._is_stuck = False
        self.was_resumed_when_stuck = False
        self.last_note = attempted.attempt.note
        name = self._names.get(attempted.attempt.step)
        if name is not None:
            self.notes[name] = attempted.attempt.note
            self.checkpoints[name] = attempted.attempt.checkpoints
            self.not_needed.pop(name, None)
