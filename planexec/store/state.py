"""All that is known of a run: one value, folded from its journal in the same way live and on resuming."""

import math
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from planexec import events
from planexec.changes import LineCount
from planexec.config.schema import Route
from planexec.errors import Invalid, Status
from planexec.project import Project
from planexec.results import Check, Finding, Models, Obstacle, Question, Result
from planexec.store.activity import Activity
from planexec.store.ledger import Ledger
from planexec.store.progress import Progress, Stage
from planexec.store.receipt import Receipt
from planexec.store.runs import RunFolder
from planexec.store.words import UsersWords


class RunState:
    """What reads a run is given this, or one of its parts. Only a `Journal` can add to it."""

    def __init__(self, folder: RunFolder) -> None:
        """Read the journal of a run that has started."""
        self.folder = folder
        stored = folder.events()
        started = next(stored, None)
        if not isinstance(started, events.Started):
            raise Invalid(f"Run {folder.id} stopped before it began.", "Start it again with `planexec run`.")

        self.setup = Setup(started, folder.relocate)
        self.planning = Planning()
        self.progress = Progress()
        self.execution = Execution()
        self.ledger = Ledger()
        self.batches = Batches()
        self.words = UsersWords()
        self.activity = Activity()
        self._receipt = Receipt()

        self._fold(started)
        for event in stored:
            self._fold(event)

    @property
    def stage(self) -> Stage:
        """Return what the run has to do next, or would if it were resumed."""
        if self.execution.has_begun:
            return self.progress.stage
        return Stage.APPROVAL if self.planning.saved else Stage.PLANNING

    @property
    def result(self) -> Result:
        return self._receipt.result

    @property
    def notes(self) -> list[Finding]:
        """Return the receipt's remarks, without the findings of the lint and the review."""
        return self._receipt.findings["notes"]

    @property
    def spent_usd(self) -> float:
        """Return what the run has spent at known prices."""
        return self._receipt.phases.known_usd

    @property
    def is_finished(self) -> bool:
        """Say whether the run has ended with work that others can build on."""
        ended = self.setup.ended
        return ended is not None and ended.exit_code == 0 and ended is not Status.PLANNED

    def refuse_if_undone(self) -> None:
        if self.ledger.is_undone:
            run = self.folder.id
            raise Invalid(f"Run {run} was undone.", f"Bring its work back with `planexec undo {run}` first.")

    def _fold(self, event: events.Event) -> None:
        self.setup.apply(event)
        self.planning.apply(event)
        self.progress.apply(event)
        self.execution.apply(event)
        self.ledger.apply(event)
        self.batches.apply(event)
        self.words.apply(event)
        self.activity.apply(event)
        self._receipt.apply(event)


class Setup:
    """What a run is, where it works, and with which settings and models."""

    def __init__(self, started: events.Started, relocate: Callable[[str], Path]) -> None:
        """`relocate` says where a path in the journal is now, since the project may have been moved."""
        self.started = started
        self.relocate = relocate
        self.kind = started.kind
        self.settings = started.settings
        self.preapproved = started.approved
        self.has_planner = started.kind in ("run", "plan") or started.planner_named
        self.origin = Project(relocate(started.workdir))
        """The user's own tree."""
        self.project = self.origin
        """Where the work is done: the user's own tree, or a worktree."""
        self.worktree: events.WorktreeMade | None = None
        self.copied_in: set[str] = set()
        """The user's uncommitted and ignored files of which the worktree has a copy."""
        self.base: events.ChainBased | None = None
        self.inherited: events.Inherited | None = None
        self.committed_tree: str | None = None
        self.served_as: dict[str, str] = {}
        """The first model that answered to each name."""
        self.has_sandbox = False
        self.verify_needs_outside: bool | None = None
        """Whether the user's checks pass only outside the sandbox, once that is known."""
        self.granted_rules: list[str] = []
        self.ended: Status | None = None
        self._models: Models | None = None

    @property
    def models(self) -> Models:
        assert self._models, "preflight comes first"
        return self._models

    @property
    def executes(self) -> bool:
        return self.kind in ("run", "handoff")

    @property
    def is_offline(self) -> bool:
        """Say whether the executor's commands are kept from the network."""
        return self.has_sandbox and not self.settings.network and self.settings.permissions != "bypass"

    @property
    def is_planless(self) -> bool:
        """Say whether the run began with the user's own request for its plan, as a follow-up does."""
        return self.started.unplanned or (self.started.parent is not None and self.kind == "handoff")

    @property
    def was_given_a_plan(self) -> bool:
        """Say whether the run began with a plan's file."""
        return self.kind in ("handoff", "check") and not self.is_planless

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Resumed():
                self.preapproved = self.preapproved or event.approved
                self.ended = None
            case events.Configured():
                self.settings = event.settings
                self.has_planner = self.has_planner or "plan" in event.given
            case events.Ready():
                self._models = event.cast
            case events.SandboxChosen():
                self.has_sandbox = event.mechanism is not None
                self.verify_needs_outside = None
            case events.SandboxCompared():
                self.verify_needs_outside = event.verify_needs_outside
            case events.RulesGranted():
                self.granted_rules += event.rules
            case events.WorktreeMade():
                self.worktree = event
                self.project = Project(self.relocate(event.workdir))
                self.copied_in.update(event.carried)
            case events.CopiedIn():
                self.copied_in.update(event.paths)
            case events.ChainBased():
                self.base = event
            case events.Inherited():
                self.inherited = event
                self.copied_in.update(event.paths)
            case events.TreeCommitted():
                self.committed_tree = event.tree
            case events.Spent() if event.requests:
                self.served_as.setdefault(event.named, event.model)
            case events.Ended():
                self.ended = event.result.status
                if self.ended is Status.PLANNED:
                    self.kind = "run"  # so that `resume` goes on to execute it


class Planning:
    """The plan: who wrote it, and what of it has been approved."""

    def __init__(self) -> None:
        self.session: str | None = None
        self.first_request: events.Spent | None = None
        self.last_request: events.Spent | None = None
        self.cache_used_at = 0.0
        self.repairs = 0
        self.feedback: str | None = None
        """What the user has asked to be changed, until the planner has answered."""
        self.followed: events.Followed | None = None

        self.saved: events.PlanSaved | None = None
        """The plan as it now stands."""
        self.paths: list[str] = []
        """Every file that has held a version of it."""
        self.draft: str | None = None
        self.disregarded_checksum: str | None = None
        self._listed: events.StepsListed | None = None
        self.listed_checks = events.ChecksListed()

        self.approved: events.Approved | None = None
        """The latest approval, which may be of an earlier version of the plan."""
        self.is_approved = False
        self.route: Route | None = None
        self.approved_commands: set[str] = set()
        """Those that may run unconfined."""
        self._could_not_run: set[str] = set()
        self.dropped_unread: list[str] = []
        """Steps and checks that were dropped by amendments which no person read."""
        self._is_executing = False

    @property
    def final_checks(self) -> tuple[str, ...]:
        """Return the commands that judge the work as a whole."""
        return self.approved.commands if self.approved else ()

    @property
    def step_checks(self) -> tuple[str, ...]:
        """Return those of the steps' own checks that may run."""
        return self.approved.step_checks if self.approved else ()

    @property
    def confined_checks(self) -> tuple[str, ...]:
        return self.approved.confined if self.approved else ()

    @property
    def checks(self) -> tuple[str, ...]:
        """Return every check that can say something about the work."""
        commands = dict.fromkeys([*self.final_checks, *self.step_checks])
        return tuple(command for command in commands if command not in self._could_not_run)

    def listed_lines(self, digest: str) -> tuple[int, ...] | None:
        """Return the first lines of the steps, if they were listed for the text with this digest."""
        if self._listed and self._listed.digest == digest:
            return self._listed.lines
        return None

    def apply(self, event: events.Event) -> None:
        match event:
            case events.SessionOpened(role="planner"):
                self.session = event.session
            case events.Spent(phase="plan", speaker="main"):
                self.first_request = self.first_request or event
                self.last_request = event
                self.cache_used_at = event.at
            case events.Spent(phase="plan", speaker="keep-warm"):
                self.cache_used_at = event.at
            case events.SentBack(during_execution=False):
                self.repairs += 1
            case events.RevisionAsked():
                self.feedback = event.feedback
            case events.PhaseBegan(phase="approve"):
                self.feedback = None
            case events.Followed():
                self.followed = event
            case events.PlanSaved():
                self._take_plan(event)
            case events.StepsListed():
                self._listed = event
                self.is_approved = False  # other steps have other checks
            case events.ChecksListed():
                self.listed_checks = event
                self.is_approved = False
            case events.PlanEditDisregarded():
                self.disregarded_checksum = event.checksum
            case events.Configured() if not self._is_executing:
                self.is_approved = False  # another route or executor needs a new quote
            case events.Approved():
                self._approve(event)
            case events.Rerouted():
                self.route = event.via
            case events.Checked(baseline=False) if event.check.could_not_run:
                self._could_not_run.add(event.check.command)
            case events.Checked(baseline=False):
                self._could_not_run.discard(event.check.command)
            case events.ExecutionBegan():
                self._is_executing = True
                self.session = None  # it has become the executor's, or knows nothing of the work

    def _take_plan(self, saved: events.PlanSaved) -> None:
        self.saved = saved
        self.feedback = None
        self.draft = saved.draft or self.draft
        if not saved.only_adds_answers:
            self.is_approved = False
        if saved.path not in self.paths:
            self.paths.append(saved.path)

    def _approve(self, approved: events.Approved) -> None:
        if self.saved and approved.unread and not self.is_approved:
            self.dropped_unread += self.saved.dropped
        self.approved = approved
        self.is_approved = True
        self.route = approved.via
        self.approved_commands |= {*approved.commands, *approved.step_checks}.difference(approved.confined)
        self._could_not_run.clear()


class Execution:
    """What the executors and the checks have said so far."""

    def __init__(self) -> None:
        self.has_begun = False
        self.runs_first_request: events.Spent | None = None
        """By any session's own model, in any phase."""
        self.last_request: events.Spent | None = None
        """By an executor."""
        self.work_began_at = math.inf
        """When an executor was first asked to work."""
        self.session: events.SessionOpened | None = None
        """The executor's, for as long as it may be carried on."""
        self.parents_session: events.LeftSession | None = None
        """One that a follow-up may start in."""
        self.questions: tuple[Question, ...] = ()
        """What the executor asked, and is waiting to hear."""
        self.was_resumed_when_stuck = False
        """The user has been told why the unit in hand cannot be finished, and has asked to go on."""
        self.last_note = ""
        self.notes: dict[str, str] = {}
        """What the executor said of each step that passed, by the step's name."""
        self.not_needed: dict[str, set[str]] = {}
        """The names of the steps that needed no change, each with the files that this excuses."""
        self.for_person: set[str] = set()
        """The names of the steps that only a person can do."""
        self.advisor_calls = 0
        self.hindrances: set[str] = set()
        """The faults of the set-up that the user has been told of."""
        self.latest_obstacle: Obstacle | None = None
        """What the sandbox has last stopped in the unit in hand, under the present settings."""
        self.baseline: dict[str, events.Checked] = {}
        self.latest_checks: dict[str, Check] = {}
        """Each check's last result under the plan as it is now approved."""
        self.flaky: set[str] = set()
        """The checks that have failed and then passed on one tree."""
        self.interventions = 0
        """How often a command, the user or a new plan may have changed something that no scan of the tree shows."""
        self.checkpoints: dict[str, tuple[int, int] | None] = {}
        """Where the work of each step's latest try lies, by the step's name."""
        self.line_counts: dict[str, LineCount] = {}
        """For each changed file, when the work was last compared with the plan."""
        self.weighed: events.Weighed | None = None
        self.retry_preexisting = False
        """The user has been told of a failure, and has asked for more work all the same."""
        self._is_stuck = False
        self._names: dict[int | None, str] = {}

    @property
    def without_work(self) -> set[str]:
        """Return the names of the steps that are dealt with, though no executor has done them."""
        return self.for_person.union(self.not_needed)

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
                self.was_resumed_when_stuck = self._is_stuck
            case events.Hindered():
                self.hindrances.add(event.cause)
                self._is_stuck = self.has_begun
            case events.Obstructed():
                self.latest_obstacle = event.obstacle
            case events.Configured() if "plan" in event.given:
                self._is_stuck = False  # the planner that was named is to be asked
            case events.StepDone() | events.Configured() | events.Released():
                self.latest_obstacle = None
            case events.LeftToPerson():
                self.for_person.add(self._names[event.step])
            case events.Stuck():
                self._is_stuck = True
            case events.Advised(by="user"):
                self.interventions += 1
            case events.ToolUsed(tool="Bash"):
                self.interventions += 1
            case events.Checked(baseline=False):
                self._take_check(event.check)
            case events.Approved():
                self.latest_checks.clear()
            case events.Compared():
                self.line_counts = event.line_counts
            case events.Weighed():
                self.weighed = event
            case events.Ended() if event.result.status is Status.FAILED:
                self.flaky.clear()  # the user has been told, and may mend them before resuming
            case events.Attempted():
                self._take_attempt(event)
            case events.NotNeeded():
                name = self._names.get(event.step, "")
                self.not_needed.setdefault(name, set()).update(event.paths)
            case events.Spent(speaker="main"):
                self._take_request(event)
            case events.PhaseBegan(phase="execute"):
                self.work_began_at = min(self.work_began_at, event.at)
            case events.PhaseBegan(phase="advisor"):
                self.advisor_calls += 1
            case events.Checked(baseline=True):
                self.baseline[event.check.command] = event
            case events.Continued():
                self.retry_preexisting = True
            case events.GaveUp(reason="preexisting"):
                self.retry_preexisting = True

    def _take_request(self, spent: events.Spent) -> None:
        self.runs_first_request = self.runs_first_request or spent
        if spent.phase == "execute":
            self.last_request = spent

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
        self._is_stuck = False
        self.was_resumed_when_stuck = False
        self.last_note = attempted.attempt.note
        name = self._names.get(attempted.attempt.step)
        if name is not None:
            self.notes[name] = attempted.attempt.note
            self.checkpoints[name] = attempted.attempt.checkpoints
            self.not_needed.pop(name, None)
            self.for_person.discard(name)


class OpenBatch(Struct):
    record: events.BatchOrdered
    name: str | None = None
    """None if the run stopped before the service had answered."""
    is_counted: bool = False


class Batches:
    """The message batches that a run has ordered and that the service may still hold."""

    def __init__(self) -> None:
        self.open: dict[str, OpenBatch] = {}

    @property
    def uncounted(self) -> list[str]:
        """Return the names of those whose cost is not known yet."""
        return [batch.name or order for order, batch in self.open.items() if not batch.is_counted]

    def apply(self, event: events.Event) -> None:
        match event:
            case events.BatchOrdered():
                self.open[event.order] = OpenBatch(event)
            case events.BatchAccepted() if event.order in self.open:
                self.open[event.order].name = event.batch
            case events.Spent(order=str(order)) if order in self.open:
                self.open[order].is_counted = True
            case events.BatchClosed():
                self.open.pop(event.order, None)
