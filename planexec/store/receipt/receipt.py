"""The receipt of one run."""

from planexec import events
from planexec.config.schema import Settings
from planexec.errors import Status
from planexec.results import Check, Finding, Result
from planexec.store.receipt.phases import PhaseTotals
from planexec.store.receipt.steps import StepTotals

_LONGEST_TASK = 500


class Receipt:
    def __init__(self) -> None:
        self.result = Result(status=Status.INTERRUPTED, planner_alone_usd=0.0, execution_usd=0.0)
        self.phases = PhaseTotals(self.result)
        self._steps = StepTotals(self.result)
        self._findings: dict[str, list[Finding]] = {"lint": [], "notes": [], "review": []}
        self._settings = Settings()

    def apply(self, event: events.Event) -> None:
        self.phases.apply(event)
        self._steps.apply(event)
        self._update_findings(event)
        self._update_sandbox(event)
        self._update_evidence(event)
        result = self.result
        match event:
            case events.Started():
                result.run = event.run
                result.task = event.task[:_LONGEST_TASK]
                result.started = event.at
                result.parent = event.parent
            case events.Resumed():
                result.status = Status.INTERRUPTED
                result.error = None
                result.resets_at = None
            case events.Ready():
                result.planner = str(event.cast.planner) if event.cast.planner else None
                result.executor = str(event.cast.executor)
                result.payer = event.payer
            case events.WorktreeMade():
                result.branch = event.branch
            case events.PlanSaved():
                result.plan = event.path
            case events.Quoted():
                result.forecast_usd = event.quote.of(event.quote.route).total_usd
            case events.Approved():
                result.via = event.via
                self._keep_checks({*event.commands, *event.step_checks})
            case events.Rerouted():
                result.via = event.via
            case events.Asked():
                result.questions = list(event.questions)
            case events.Stuck():
                result.questions = [event.question]
            case events.Advised() | events.Scoped() | events.StepDone():
                result.questions = []
            case events.Denied() if event.call not in result.denials:
                result.denials.append(event.call)
            case events.NotNeeded():
                result.excused |= dict.fromkeys(event.paths, event.note)
            case events.Worked():
                result.summary = event.summary
            case events.Compared():
                self._take_comparison(event)
            case events.Checked(baseline=False):
                self._take_check(event.check)
            case events.Undone():
                result.undone = event.undone
            case events.Applied():
                result.applied = event.applied
            case events.Ended():
                result.status = event.result.status
                result.error = event.result.error
                result.resets_at = event.result.resets_at
                result.checks = list(event.result.checks)

    def _update_evidence(self, event: events.Event) -> None:
        match event:
            case events.Weighed():
                self.result.evidence = event.evidence
                self.result.doubts = list(event.doubts)
                self.result.changed_tests = event.changed_tests
            case events.Attempted() | events.Resumed() | events.Restarted() | events.Escalated():
                # What was weighed may no longer be what is in the tree.
                self.result.evidence = None
                self.result.doubts = []
                self.result.changed_tests = None

    def _update_sandbox(self, event: events.Event) -> None:
        match event:
            case events.Started() | events.Configured():
                self._settings = event.settings
            case events.SandboxChosen():
                self.result.sandbox = event.mechanism
                self.result.sandbox_note = event.note
            case events.Obstructed(obstacle) if obstacle not in self.result.blocked:
                self.result.blocked.append(obstacle)
                self._admit(obstacle.key, obstacle.values)
            case events.Denied():
                self._admit("allow", event.rules)

    def _admit(self, key: str | None, values: tuple[str, ...]) -> None:
        """Add to the setting that would let something run. What it holds already stays, as a list replaces whole."""
        would_admit = self.result.would_admit
        if key == "network":
            would_admit[key] = True
        elif key and values:
            so_far = would_admit.get(key)
            if not isinstance(so_far, list):
                so_far = list(getattr(self._settings, key))
            would_admit[key] = list(dict.fromkeys([*so_far, *values]))

    def _keep_checks(self, commands: set[str]) -> None:
        self.result.checks = [check for check in self.result.checks if check.command in commands]

    def _take_check(self, check: Check) -> None:
        others = [earlier for earlier in self.result.checks if earlier.command != check.command]
        self.result.checks = [*others, check]

    def _take_comparison(self, compared: events.Compared) -> None:
        self.result.changed = list(compared.coverage.changed)
        self.result.ignored = list(compared.coverage.ignored)
        self.result.untouched = list(compared.coverage.untouched)
        self.result.unplanned = list(compared.coverage.unplanned)
        self.result.unclaimed = list(compared.coverage.unclaimed)
        self.result.diff_lines = compared.diff_lines

    def _update_findings(self, event: events.Event) -> None:
        notes = self._findings["notes"]
        match event:
            case events.Linted():
                self._findings["lint"] = list(event.findings)
            case events.Reviewed():
                self._findings["review"] = list(event.findings)
            case events.Noted() if event.finding not in notes:
                notes.append(event.finding)
            case events.NoteWithdrawn():
                self._findings["notes"] = [note for note in notes if note.code != event.code]
            case _:
                return
        self.result.findings = [*self._findings["lint"], *self._findings["notes"], *self._findings["review"]]
