"""Where a run stands, read from its events. A live run and a resumed one go by the same record."""

from planexec import events as e
from planexec.config.schema import Route, Settings
from planexec.errors import Status
from planexec.results import Cast, Coverage, Model
from planexec.store.receipt import Receipt


class Record:
    def __init__(self, started: e.Started) -> None:
        self.started = started
        self.kind, self.settings, self.preapproved = started.kind, started.settings, started.approved
        self.receipt = Receipt()
        self.result = self.receipt.result
        self.receipt.apply(started)
        self.ended = False

        self.cast: Cast | None = None
        self.worktree: e.WorktreeMade | None = None
        self.sessions: dict[str, str | None] = {}
        self.draft: str | None = None
        self.via: Route | None = None
        """Set once the plan is approved."""
        self.commands: tuple[str, ...] = ()
        self.first_prompt: int | None = None
        """The size of a session that has only just begun."""
        self.last_planned: e.Spent | None = None

        self.snapshots: dict[str, str] = {}
        self.execution_began = 0.0
        self.tree_settled = True
        """False while the tree may hold work that the `after` snapshot lacks."""
        self.baseline: dict[str, e.Checked] = {}
        self.litter: dict[str, str] = {}
        self.shared: set[str] = set()
        """Files that both the run and, while it was stopped, the user have changed."""
        self.coverage = Coverage()
        self.rung = 0
        """0 for the executor, then 1 for the first model on the ladder, and so on."""
        self.tries = 0
        self.reviews = 0
        self.consultations = 0
        self.awaits_judgement = False
        self.insists = False
        """The user was told that a failure is older than the run, and resumed all the same."""
        self.answer: str | None = None

    @property
    def executor(self) -> Model:
        assert self.cast
        return (self.cast.executor, *self.cast.ladder)[self.rung]

    @property
    def executing(self) -> bool:
        return "before" in self.snapshots

    def apply(self, event: e.Event) -> None:
        self.receipt.apply(event)
        match event:
            case e.Spent(phase="plan", speaker="main"):
                self.first_prompt, self.last_planned = self.first_prompt or event.tokens.prompt, event
            case e.Resumed():
                self.answer = event.answer or self.answer
                self.preapproved |= event.approved
                self.ended, self.reviews = False, 0
                if self.tries > self.settings.retries and self.rung >= len(self.settings.escalate):
                    # Resuming a failed run looks at the tree again, and buys another round of tries.
                    self.tries, self.awaits_judgement = 0, True
            case e.Configured(settings):
                self._configure(settings)
            case e.Ready(cast):
                self.cast = cast
            case e.WorktreeMade():
                self.worktree = event
            case e.SessionOpened(role, session):
                self.sessions[role] = session
            case e.PlanSaved():
                self.via, self.draft = None, event.draft or self.draft
            case e.Approved(via, commands):
                self.via, self.commands = via, commands
            case e.PhaseBegan("execute" | "verify"):
                self.tree_settled = False
            case e.PhaseBegan("advisor"):
                self.consultations += 1
            case e.Snapshotted(moment, snapshot):
                self.execution_began = self.execution_began or event.at
                self.snapshots[moment], self.tree_settled = snapshot, moment == "after"
            case e.Checked(check, baseline=True):
                self.baseline[check.command] = event
            case e.Littered(blobs):
                self.litter |= blobs
            case e.Intervened(paths):
                self.shared.update(paths)
            case e.Undone():
                self.shared.clear()
            case e.Compared(coverage):
                self.coverage = coverage
            case e.Worked() if self.executing:
                self.awaits_judgement, self.answer = True, None
            case e.Reviewed():
                self.reviews += 1
            case e.Judged(attempt) if attempt.problems:
                self.awaits_judgement = False
                self.tries += not attempt.by_reviewer
            case e.Escalated():
                self.rung, self.tries, self.sessions["executor"] = self.rung + 1, 0, None
            case e.Ended(result):
                self.ended = True
                self.insists |= any(check.preexisting for check in result.checks) and result.status is Status.FAILED
                if result.status is Status.PLANNED:
                    self.kind = "run"  # so that `resume` goes on to execute it

    def _configure(self, settings: Settings) -> None:
        previous, self.settings = self.settings, settings
        if not self.executing:
            self.via = None  # another route or executor needs a new quote
            return
        if settings.verify != previous.verify:
            self.commands, self.result.checks = settings.verify, []
        if settings.exec != previous.exec:
            self.rung, self.tries, self.sessions["executor"] = 0, 0, None
