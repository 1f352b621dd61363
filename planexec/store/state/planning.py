"""The plan: who wrote it, and what of it has been approved."""

from planexec import events
from planexec.config.schema import Route


class Planning:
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
