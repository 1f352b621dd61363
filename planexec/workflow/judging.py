"""Whether work is done: a step by its own check, and the whole plan by the checks, the diff and the evidence."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from planexec import events
from planexec.changes import FileChange
from planexec.checks import runner
from planexec.checks.bash import why_cannot_run
from planexec.checks.evidence import weigh
from planexec.checks.findings import Findings
from planexec.checks.tree_copy import EarlierOutput, TreeCopy
from planexec.checks.trials import Work
from planexec.errors import Invalid
from planexec.plans.targets import Target
from planexec.results import Check, Doubt, Ruling
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state import RunState
from planexec.threads import in_thread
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
from planexec.workflow import baseline
from planexec.workflow.checking import Checks
from planexec.workflow.comparison import Comparison, compare_diff_to_plan
from planexec.workflow.diffs import diff_of
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.review import ChangedTestsJudge, review
from planexec.workflow.sessions import Sessions
from planexec.workflow.steps import WorkUnit
from planexec.workspace.blobs import Blobs
from planexec.workspace.workspace import Workspace

EDITED_MEANWHILE = Doubt("edited_meanwhile", "the tree was edited after the checks had run")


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
        if self._journal.ledger.own_changes(checkpoint, with_unclaimed=True):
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
        """Say whether each step was reported as needing no executor, or has a check of its own to show for it."""
        step_checks = self._journal.planning.step_checks
        without_work = self._journal.execution.without_work
        return all(step.name in without_work or step.check in step_checks for step in self._plans.steps_to_do)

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
        unexplained = tuple(path for path in comparison.compared.coverage.untouched if path not in excused)
        return (FilesUntouched(unexplained),) if unexplained else ()


class EvidenceGatherer:
    """Hands a run's work to `checks.evidence`, which tries it in copies of the tree."""

    def __init__(self, state: RunState, plans: PlanStore, blobs: Blobs, checks: Checks) -> None:
        self._state = state
        self._plans = plans
        self._blobs = blobs
        self._checks = checks
        sandbox = checks.runner.sandbox
        self._output = EarlierOutput(blobs, state.folder.earlier_output)
        is_mounted = runner.is_mounted(state.setup, sandbox)
        self._copy = TreeCopy(blobs, self._output, sandbox.folder / "evidence", is_mounted=is_mounted)

    async def keep_output(self) -> None:
        """Copy what has been built so far, before any executor can build something else."""
        if self._state.setup.settings.evidence and self._state.planning.checks:
            with suppress(Invalid, OSError):  # the copy then cannot be made, which is a doubt and no failure
                await in_thread(self._keep_output)

    async def weigh(self, changes: Sequence[FileChange], latest: Mapping[str, Check]) -> Findings:
        """Return what the copy shows, given each final check's result on the working tree."""
        tree = await self._checks.trees.now()
        targets = (await self._plans.files()).targets
        verify = self._state.setup.settings.verify
        work = Work(
            changes=changes,
            planned=_named_files(targets, changes),
            user_checks=[command for command in latest if command in verify],
            plan_checks=[command for command in latest if command not in verify],
            latest=latest,
            baseline=baseline.results_for(tree, self._state, self._checks.memory),
            outside_edits=tree.outside_edits,
            flaky=self._state.execution.flaky,
            step_files=self._step_files(targets, changes),
        )
        # As during any check, a log or an editor's swap file does not make the tree a new one.
        async with self._checks.trees.running_a_check():
            return await weigh(work, self._blobs, self._copy, self._checks.run_in_copy, self._checks.memory)

    def _keep_output(self) -> None:
        began_at = self._state.execution.work_began_at
        continued = self._state.ledger.continued
        if continued:
            began_at = Runs(self._state.setup.origin).open(continued.earlier).started_at()
        self._output.keep(changed_before=began_at)

    def _step_files(self, targets: Sequence[Target], changes: Sequence[FileChange]) -> dict[str, set[str]]:
        files: dict[str, set[str]] = {}
        for step in self._plans.steps_to_do:
            if step.check:
                own_targets = [target for target in targets if target.step == step.number]
                files.setdefault(step.check, set()).update(_named_files(own_targets, changes))
        return files


def _named_files(targets: Sequence[Target], changes: Sequence[FileChange]) -> set[str]:
    """Return the targets' paths, and the changed files that they stand for: a plan may give half a path."""
    paths = {target.path for target in targets if target.is_placed}
    for change in changes:
        if any(target.covers(change.path) for target in targets):
            paths.add(change.path)
    return paths


def list_doubts(
    state: RunState, findings: Findings | None, ruling: Ruling | None, taken_back: Collection[str]
) -> tuple[Doubt, ...]:
    """Return the doubts about a run. `findings` is None if nothing was tried in the copy."""
    doubts = []
    if findings is None:
        doubts.append(Doubt("evidence_off", "`evidence` is off, so no check was tried without the change"))
    else:
        doubts += [Doubt(shortfall.reason.value, str(shortfall)) for shortfall in findings.shortfalls]
    if ruling and ruling.accepted and ruling.role == "executor":
        message = "only the executor's own model accepted the changed tests; name a judge with --plan or --review"
        doubts.append(Doubt("own_judge", message))
    if state.planning.dropped_unread:
        doubts.append(Doubt("amended_unread", "an amendment that nobody read dropped a step or a check"))
    if state.ledger.worked_on.isdisjoint(state.ledger.own_files):
        doubts.append(Doubt("only_unclaimed", "every change is unclaimed, and so may be yours"))
    for number in _steps_taken_back(state, taken_back):
        doubts.append(Doubt("taken_back", f"the work of step {number} is no longer in the tree"))
    return tuple(doubts)


def _steps_taken_back(state: RunState, taken_back: Collection[str]) -> list[int]:
    """Return the steps that changed files, of whose changes the user has left none."""
    numbers = []
    for step in state.progress.done_steps:
        checkpoints = state.execution.checkpoints.get(step.name)
        if checkpoints is None:
            continue
        paths = {change.path for change in state.ledger.work_between(*checkpoints)}
        if paths and paths.issubset(taken_back):
            numbers.append(step.number)
    return numbers
