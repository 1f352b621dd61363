"""Judges a step by its own check, and the whole plan by everything else."""

from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.work import (
    Attempt,
    Blocked,
    CheckCannotRun,
    CheckFailed,
    FilesUntouched,
    NothingChanged,
    NotReported,
    Problem,
    ReviewFailed,
    TestsChanged,
    Verdict,
)
from planexec.workflow.execution.units import WorkUnit
from planexec.workflow.judging.checks import Checks
from planexec.workflow.judging.coverage import Comparison, compare_diff_to_plan
from planexec.workflow.judging.review import review
from planexec.workflow.shared.diffs import Diffs
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.programs import why_cannot_run
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.threads import in_thread


class Judge:
    def __init__(
        self, journal: Journal, plans: PlanStore, workspace: Workspace, checks: Checks, sessions: Sessions, diffs: Diffs
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._checks = checks
        self._sessions = sessions
        self._diffs = diffs
        self._passed_at: dict[str, int] = {}
        """The checkpoint at which each step's check last passed."""

    async def judge(self, unit: WorkUnit, attempt: Attempt | None) -> Verdict:
        problems: list[Problem]
        if attempt and attempt.outcome == "blocked":
            problems = [Blocked(attempt.note)]
        elif attempt and attempt.outcome == "unreported" and unit.step:
            problems = [NotReported(unit.step)]
        elif unit.is_whole_plan:
            problems = await self._problems_of_whole_plan(unit)
        else:
            problems = await self._failing_checks(unit)
        return Verdict(unit.step, tuple(problems))

    async def has_work(self) -> bool:
        comparison = await compare_diff_to_plan(self._journal, self._plans, self._workspace)
        return bool(comparison.work)

    async def _problems_of_whole_plan(self, unit: WorkUnit) -> list[Problem]:
        comparison = await compare_diff_to_plan(self._journal, self._plans, self._workspace)
        if not comparison.work:
            return await self._failing_checks(unit) if self._is_carried_out_already() else [NothingChanged()]
        problems = [*await self._failing_checks(unit), *await self._departures_from_plan(comparison)]
        reviewer = self._journal.setup.models.reviewer
        if problems or reviewer is None:
            return problems
        diff = await self._diffs.of(comparison.work)
        findings = await review(self._journal, self._plans, self._sessions, reviewer, diff)
        return [ReviewFailed(tuple(findings))] if findings else []

    def _is_carried_out_already(self) -> bool:
        """Say whether each step was either reported as not needed, or has a check of its own to show for it."""
        step_checks = self._journal.planning.step_checks
        not_needed = self._journal.execution.not_needed
        return all(step.name in not_needed or step.check in step_checks for step in self._plans.steps_to_do)

    async def _failing_checks(self, unit: WorkUnit) -> list[Problem]:
        ledger = self._journal.ledger
        problems: list[Problem] = []
        self._journal.withdraw_notes("preexisting")
        for command in unit.checks:
            passed_at = self._passed_at.get(command)
            if unit.is_whole_plan and passed_at is not None and not ledger.work_between(passed_at):
                continue
            check = await self._checks.run(command, may_be_preexisting=unit.is_whole_plan)
            if check.passed and not unit.is_whole_plan:
                self._passed_at[command] = ledger.checkpoint
            if check.passed or check.could_not_run:
                continue
            if check.preexisting:
                self._journal.note("preexisting", f"`{command}` failed in the same way before the run")
            reason = None
            if command not in self._journal.setup.settings.verify:
                reason = await in_thread(why_cannot_run, command, check.exit_code, self._workspace.project.workdir)
            problems.append(CheckCannotRun(check, reason) if reason else CheckFailed(check))
        return problems

    async def _departures_from_plan(self, comparison: Comparison) -> list[Problem]:
        coverage = comparison.coverage
        problems: list[Problem] = []
        if coverage.tampered:
            diff = await self._diffs.of([change for change in comparison.work if change.path in coverage.tampered])
            problems.append(TestsChanged(coverage.tampered, diff))
        unexplained = [path for path in coverage.untouched if path not in self._journal.execution.excused_paths]
        if unexplained:
            problems.append(FilesUntouched(tuple(unexplained)))
        return problems
