"""Judges a step by its own check, and the whole plan by everything else."""

from msgspec.structs import replace

from planexec import events
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.work import (
    WHOLE_PLAN,
    Attempt,
    Blocked,
    ChangedTestsRefused,
    CheckCannotRun,
    CheckFailed,
    FilesUntouched,
    HollowTests,
    NothingChanged,
    NotReported,
    Problem,
    ReviewFailed,
    Verdict,
)
from planexec.workflow.execution.units import WorkUnit
from planexec.workflow.judging.changed_tests import ChangedTestsJudge
from planexec.workflow.judging.checks import Checks
from planexec.workflow.judging.coverage import Comparison, compare_diff_to_plan
from planexec.workflow.judging.doubts import EDITED_MEANWHILE, list_doubts
from planexec.workflow.judging.further_trees import EvidenceGatherer
from planexec.workflow.judging.review import review
from planexec.workflow.shared.diffs import diff_of
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.programs import why_cannot_run
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.threads import in_thread


class Judge:
    def __init__(
        self, journal: Journal, plans: PlanStore, workspace: Workspace, checks: Checks, sessions: Sessions
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._checks = checks
        self._sessions = sessions
        self._evidence = EvidenceGatherer(journal, plans, workspace.blobs, checks)
        self._tests_judge = ChangedTestsJudge(journal, plans, sessions, workspace)

    async def keep_earlier_output(self) -> None:
        await self._evidence.keep_output()

    async def judge(self, unit: WorkUnit, attempt: Attempt | None) -> Verdict:
        if attempt and attempt.outcome == "blocked":
            return Verdict(unit.step, (Blocked(attempt.note),))
        if attempt and attempt.outcome == "unreported" and unit.step:
            return Verdict(unit.step, (NotReported(unit.step),))
        if unit.is_whole_plan:
            return await self._judge_whole_plan(unit)
        results = await self._run_checks(unit)
        return Verdict(unit.step, await self._failures_among(results))

    async def has_work(self) -> bool:
        comparison = await compare_diff_to_plan(self._journal, self._plans, self._workspace)
        return comparison.has_executor_worked

    async def _judge_whole_plan(self, unit: WorkUnit, *, may_start_again: bool = True) -> Verdict:
        comparison = await compare_diff_to_plan(self._journal, self._plans, self._workspace)
        if not comparison.has_executor_worked and not self._is_carried_out_already():
            return Verdict(WHOLE_PLAN, (NothingChanged(),))
        checkpoint = self._journal.ledger.checkpoint
        results = await self._run_checks(unit)
        if self._journal.ledger.changes_between(checkpoint, with_unclaimed=True):
            # A fixer has been at work, so the checks before it saw other code.
            results = await self._run_checks(unit)
            comparison = await compare_diff_to_plan(self._journal, self._plans, self._workspace)
        problems = await self._failures_among(results)
        if not comparison.has_executor_worked:
            return Verdict(WHOLE_PLAN, problems)
        problems += self._untouched_files(comparison)
        if problems:
            return Verdict(WHOLE_PLAN, problems)

        checked_tree = await self._checks.trees.now()
        await in_thread(self._workspace.record_as_passed)
        verdict = await self._weigh_and_review(comparison, results)
        if await self._checks.trees.now() != checked_tree:
            if may_start_again:
                return await self._judge_whole_plan(unit, may_start_again=False)
            self._doubt_the_evidence()
        return verdict

    async def _weigh_and_review(self, comparison: Comparison, results: dict[str, Check]) -> Verdict:
        verdict = await self._weigh_evidence(comparison, results)
        may_come_back = verdict.hollow_tests and not self._journal.progress.history(WHOLE_PLAN).was_asked_for_evidence
        if verdict.problems or may_come_back:
            return verdict  # a review is paid for only when nothing else is left to mend
        return Verdict(WHOLE_PLAN, await self._review(comparison), verdict.hollow_tests)

    async def _weigh_evidence(self, comparison: Comparison, results: dict[str, Check]) -> Verdict:
        """Try the work in the copy, and put what that shows on the receipt."""
        if not self._journal.planning.checks:
            return Verdict(WHOLE_PLAN)
        if not self._journal.setup.settings.evidence:
            doubts = list_doubts(self._journal, None, None, comparison.taken_back)
            self._journal.add(events.Weighed(None, doubts, None))
            return Verdict(WHOLE_PLAN)

        findings = await self._evidence.weigh(comparison.work, results)
        old_tests = findings.old_tests_fail
        ruling = None
        if old_tests:
            ruling = await self._tests_judge.rule_on(old_tests)
        evidence = findings.evidence.check if findings.evidence else None
        doubts = list_doubts(self._journal, findings, ruling, comparison.taken_back)
        self._journal.add(events.Weighed(evidence, doubts, ruling))

        if old_tests and ruling and not ruling.accepted:
            return Verdict(WHOLE_PLAN, (ChangedTestsRefused(ruling, old_tests.failures),))
        if findings.hollow_tests:
            return Verdict(WHOLE_PLAN, hollow_tests=HollowTests(findings.hollow_tests.paths))
        return Verdict(WHOLE_PLAN)

    def _doubt_the_evidence(self) -> None:
        weighed = self._journal.execution.weighed
        if weighed:
            self._journal.add(replace(weighed, doubts=(*weighed.doubts, EDITED_MEANWHILE)))

    async def _review(self, comparison: Comparison) -> tuple[Problem, ...]:
        reviewer = self._journal.setup.models.reviewer
        if reviewer is None:
            return ()
        diff = await diff_of(comparison.work, self._workspace, self._sessions.templates)
        findings = await review(self._journal, self._plans, self._sessions, reviewer, diff)
        return (ReviewFailed(tuple(findings)),) if findings else ()

    def _is_carried_out_already(self) -> bool:
        """Say whether each step was either reported as not needed, or has a check of its own to show for it."""
        step_checks = self._journal.planning.step_checks
        not_needed = self._journal.execution.not_needed
        return all(step.name in not_needed or step.check in step_checks for step in self._plans.steps_to_do)

    async def _run_checks(self, unit: WorkUnit) -> dict[str, Check]:
        results = {}
        for command in unit.checks:
            results[command] = await self._checks.run(command, may_be_preexisting=unit.is_whole_plan)
        return results

    async def _failures_among(self, results: dict[str, Check]) -> tuple[Problem, ...]:
        problems: list[Problem] = []
        self._journal.withdraw_notes("preexisting")
        for command, check in results.items():
            if check.passed or check.could_not_run:
                continue
            if check.preexisting:
                self._journal.note("preexisting", f"`{command}` failed in the same way before the run")
            reason = None
            if command not in self._journal.setup.settings.verify:
                reason = await in_thread(why_cannot_run, command, check.exit_code, self._workspace.project.workdir)
            problems.append(CheckCannotRun(check, reason) if reason else CheckFailed(check))
        return tuple(problems)

    def _untouched_files(self, comparison: Comparison) -> tuple[Problem, ...]:
        excused = self._journal.execution.excused_paths
        unexplained = tuple(path for path in comparison.coverage.untouched if path not in excused)
        return (FilesUntouched(unexplained),) if unexplained else ()
