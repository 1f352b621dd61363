"""Weighs the evidence for work whose checks pass.

The changes fall on two sides: the code, and whatever judges it. A check has to fail on the old code with the new
tests, and the old tests have to pass on the new code. Both are tried in a whole copy of the working tree.
"""

import anyio

from planexec.checks import commands, file_kinds, output
from planexec.checks.findings import Evidence, Findings, OldTestsFail, Reason, Shortfall
from planexec.checks.memory import CheckMemory
from planexec.checks.sides import Overlay, Sides, divide
from planexec.checks.tree_copy import TreeCopy
from planexec.checks.trials import NoCopy, RunCheck, Trials, Work
from planexec.paths import is_source
from planexec.results import Check
from planexec.workspace.blobs import Blobs


async def weigh(work: Work, blobs: Blobs, copy: TreeCopy, run: RunCheck, memory: CheckMemory) -> Findings:
    """Try the new tests on the old code and the old tests on the new, and return what that shows.

    Pass the same `memory` when the work comes back mended, so that no check runs twice on one tree.
    """
    sides = await anyio.to_thread.run_sync(
        divide, work.changes, blobs, work.planned, work.user_checks, work.plan_checks
    )
    try:
        return await _try_both_trees(work, sides, Trials(work, sides, copy, run, memory))
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(copy.remove)


async def _try_both_trees(work: Work, sides: Sides, trials: Trials) -> Findings:
    old_tests = OldTests(work, sides, trials)
    old_code = OldCode(work, sides, trials)
    shortfalls = []
    if sides.inseparable:
        shortfalls.append(Shortfall(Reason.TESTS_INSIDE_CODE, paths=tuple(sides.inseparable)))
    try:
        await old_code.try_it()
        await old_tests.try_them()
        is_decisive = old_code.evidence is not None and not shortfalls and not old_tests.shortfalls
        await old_tests.try_without_unclear_files(is_decisive=is_decisive)
        if old_code.evidence:
            await old_tests.require_a_sight_of_the_copy()
    except NoCopy as error:
        command = [*work.user_checks, *work.plan_checks][0]
        shortfalls.append(Shortfall(Reason.COPY_UNPROVED, command, output=str(error)))
    shortfalls += old_code.shortfalls
    shortfalls += old_tests.shortfalls
    return Findings(old_code.evidence, tuple(dict.fromkeys(shortfalls)), old_tests.failure)


class OldCode:
    """Looks for a check that fails on the old code, and leaves the outcome in `evidence` and `shortfalls`."""

    def __init__(self, work: Work, sides: Sides, trials: Trials) -> None:
        self._work = work
        self._sides = sides
        self._trials = trials
        self._code = {path for path in sides.old_code if not file_kinds.is_prose(path)}
        self._tests = self._written_tests()
        self._passed_on_old_code: list[str] = []
        self.evidence: Evidence | None = None
        self.shortfalls: list[Shortfall] = []

    async def try_it(self) -> None:
        hollow_steps = await self._hollow_steps()
        if hollow_steps:
            self.shortfalls = hollow_steps
            return
        doubts = []
        for command in self._candidates():
            outcome = await self._try(command)
            if isinstance(outcome, Evidence):
                self.evidence = outcome
                return
            if outcome:
                doubts.append(outcome)
        # A receipt's last line names only the first, and a check that reads the source was never likely to do.
        doubts.sort(key=lambda doubt: doubt.reason == Reason.ONLY_SEARCHES)
        self.shortfalls = [*doubts, await self._why_nothing_fails(doubts)]

    def _candidates(self) -> list[str]:
        """Return the checks to try, the narrowest first."""
        if not self._sides.old_code:
            return []
        suites = self._work.passing(self._work.user_checks)
        suites.sort(key=lambda command: self._work.latest[command].seconds)
        return [*self._work.plans_own_checks, *suites]

    async def _hollow_steps(self) -> list[Shortfall]:
        """Return a shortfall for each step that changed both code and tests, and whose check needs neither.

        One honest step must not vouch for the others.
        """
        shortfalls = []
        for command in self._work.plans_own_checks:
            files = self._work.step_files.get(command, ())
            tests = tuple(path for path in self._tests if path in files)
            if not tests or self._code.isdisjoint(files) or self._only_reads(command):
                continue
            tree = self._sides.old_code | self._emptied(command)
            result = await self._trials.result(command, tree)
            if not result.passed or self._trials.lacks_its_test(result, tree):
                continue
            # A check that only imports the code says nothing of the step's tests.
            broken = self._sides.broken(tests, ())
            if not (await self._trials.result(command, tree | broken)).passed:
                shortfalls.append(self._hollow(command, tests))
        return shortfalls

    async def _try(self, command: str) -> Evidence | Shortfall | None:
        """Return the evidence that a check gives, or why its failure is none, or None if it passes."""
        if command not in self._work.user_checks and self._only_reads(command):
            return Shortfall(Reason.ONLY_SEARCHES, command)
        scripts = self._scripts_that_may_judge(command)
        emptied = self._emptied(command)
        tree = self._sides.old_code | emptied | scripts
        is_analyser = commands.only_analyses(command)
        if is_analyser:
            # With the new tests it would fail on a missing name, which says nothing of behaviour.
            tree = self._sides.original

        result = await self._trials.result(command, tree)
        if self._trials.lacks_its_test(result, tree):
            return Shortfall(Reason.NO_SUCH_TEST, command, output=result.output)
        if result.passed and scripts:
            return Shortfall(Reason.UNCLEAR_FILES, command, tuple(scripts))
        if result.passed:
            if not is_analyser:
                self._passed_on_old_code.append(command)
            return None
        doubt = await self._trials.unsteadiness(result, tree)
        if not is_analyser:
            doubt = doubt or await self._fault_of_stand_ins(result, tree) or await self._mismatch(command, tree)
        # Last, since the copy cannot go back from the new code.
        return doubt or await self._trials.fault_of_the_copy(command) or Evidence(result)

    async def _fault_of_stand_ins(self, failure: Check, tree: Overlay) -> Shortfall | None:
        """Return a shortfall if no test is seen to fail, and a linter or a compiler may have rejected our stand-ins."""
        command = failure.command
        stand_ins = tuple(path for path in self._sides.stand_ins if tree[path] == self._sides.old_code[path])
        if not stand_ins or output.shows_a_failed_test(failure.output):
            return None
        if not commands.also_analyses(command):
            without_new_tests = tree | self._sides.old_tests | {path: tree[path] for path in stand_ins}
            control = await self._trials.result(command, without_new_tests)
            is_control = without_new_tests != tree
            if not is_control or control.passed or self._trials.lacks_its_test(control, without_new_tests):
                return None
        return Shortfall(Reason.STAND_IN, command, stand_ins, failure.output)

    def _emptied(self, command: str) -> Overlay:
        """Return stand-ins for the new files that a plan's check names: it would fail without them, however hollow."""
        if command in self._work.user_checks:
            return {}
        return {path: version for path, version in self._sides.emptied.items() if commands.names_any(command, [path])}

    def _scripts_that_may_judge(self, command: str) -> Overlay:
        """Return the new programs that a plan's check names, as they are, if other code changed too.

        Such a one may be a test by another name. To fail without it would then say nothing of the other code.
        """
        programs = [path for path in self._emptied(command) if _can_call(path)]
        if self._code.issubset(programs):
            return {}
        return {change.path: change.new for change in self._sides.changes_to(programs)}

    async def _mismatch(self, command: str, old_code: Overlay) -> Shortfall | None:
        """Return a shortfall if the old code may have failed only because some unclear file calls the new."""
        callers = {path: version for path, version in self._sides.old_unclear.items() if _can_call(path)}
        if not callers:
            return None
        tree = old_code | callers
        result = await self._trials.result(command, tree)
        if result.exit_code and not self._trials.lacks_its_test(result, tree):
            return None
        return Shortfall(Reason.UNCLEAR_FILES, command, tuple(callers))

    async def _why_nothing_fails(self, doubts: list[Shortfall]) -> Shortfall:
        # After any other doubt the new tests may well be sound, and the executor could do nothing about it.
        is_clear = all(doubt.reason == Reason.ONLY_SEARCHES for doubt in doubts)
        passed = self._passed_on_old_code
        if not (is_clear and self._code and self._tests and passed):
            return Shortfall(Reason.NOTHING_FAILS)
        broken = self._sides.broken([*self._code, *self._tests], passed)
        if broken and not await self._trials.is_copy_seen_by(passed, self._sides.old_code | broken):
            return Shortfall(Reason.COPY_UNSEEN, passed[-1], tuple(broken))
        return self._hollow("", self._tests)

    def _hollow(self, command: str, tests: tuple[str, ...]) -> Shortfall:
        """Return the shortfall for tests that passed, which are not to blame if the tree kept some new code."""
        kept = tuple(path for path in self._sides.old_unclear if is_source(path))
        if kept:
            return Shortfall(Reason.UNCLEAR_FILES, command, kept)
        return Shortfall(Reason.NEW_TESTS_PASS, command, tests)

    def _only_reads(self, command: str) -> bool:
        return commands.only_searches(command, self._sides.old_code) or commands.only_analyses(command)

    def _written_tests(self) -> tuple[str, ...]:
        """Return the files in which the run wrote tests, as opposed to deleting them or configuring their runner."""
        written = [change.path for change in self._sides.changes_to(self._sides.old_tests) if change.new]
        return tuple(path for path in written if file_kinds.is_test(path) or path in self._code)


def _can_call(path: str) -> bool:
    return is_source(path) or file_kinds.is_script(path) or file_kinds.is_task_file(path)


class OldTests:
    """Tries the old tests, and gathers what they show in `failure` and `shortfalls`."""

    def __init__(self, work: Work, sides: Sides, trials: Trials) -> None:
        self._work = work
        self._sides = sides
        self._trials = trials
        self._edited = self._existing(sides.old_tests)
        self._ran: list[str] = []
        self.failure: OldTestsFail | None = None
        self.shortfalls: list[Shortfall] = []

    async def try_them(self) -> None:
        """Run the checks with every change to the tests taken back."""
        tree = self._sides.old_tests
        if not tree:
            return
        ran = await self._try(self._checks(may_be_rewritten=bool(self._edited)), tree)
        self._ran += ran
        # A check that was failing before the run fails whatever became of its tests.
        is_suite_red = len(self._work.passing(self._work.user_checks)) < len(set(self._work.user_checks))
        if self._edited and (is_suite_red or not ran):
            self.shortfalls.append(Shortfall(Reason.OLD_TESTS_UNTRIED, paths=self._edited))

    async def try_without_unclear_files(self, *, is_decisive: bool) -> None:
        """Take back the files that could be on either side too, which shows whether the old tests depend on them.

        A slow check is worth that only if it `is_decisive`: nothing else keeps the run from being verified.
        """
        unclear = self._sides.old_unclear
        if not unclear:
            return
        if self.failure:
            changes = self._sides.changes_to(self._sides.old_tests | unclear)
            self.failure = OldTestsFail(self.failure.failures, changes)
            return
        tree = self._sides.old_tests | unclear
        checks = self._checks(may_be_rewritten=bool(self._existing(unclear)))
        affordable = [command for command in checks if is_decisive or self._trials.is_cheap(command, tree)]
        self._ran += await self._try(affordable, tree)
        if affordable != checks:
            self.shortfalls.append(Shortfall(Reason.UNCLEAR_FILES, paths=tuple(unclear)))

    async def require_a_sight_of_the_copy(self) -> None:
        """A check that passed vouches for the old tests only if it can fail in the copy. It might test the original."""
        tree = self._sides.old_tests | self._sides.old_unclear
        ran = [command for command in dict.fromkeys(self._ran) if not self._trials.is_as_on_working_tree(command, tree)]
        # The plan's narrow checks would say nothing of the suite.
        vouching = [command for command in ran if command in self._work.user_checks] or ran
        if self.failure or not vouching:
            return
        broken = self._sides.broken([*self._sides.old_code, *tree], vouching)
        if not await self._trials.is_copy_seen_by(vouching, broken):
            self.shortfalls.append(Shortfall(Reason.COPY_UNSEEN, vouching[0], tuple(broken or tree)))

    def _checks(self, *, may_be_rewritten: bool) -> list[str]:
        """Return the user's checks, and the plan's too where they may run an old test that the user's do not."""
        checks = self._work.passing(self._work.user_checks)
        if checks and not may_be_rewritten:
            return checks
        for command in self._work.plans_own_checks:
            if not commands.only_searches(command, ()) and not commands.only_analyses(command):
                checks.append(command)
        return checks

    async def _try(self, checks: list[str], tree: Overlay) -> list[str]:
        """Run the checks on `tree`, and return those that had a test to run."""
        results = [await self._trials.result(command, tree) for command in self._runnable(checks, tree)]
        results = [result for result in results if self._had_old_tests(result, tree)]
        await self._weigh_failures(results, tree)
        tested = [result for result in results if not commands.only_analyses(result.command)]
        edited = self._existing(tree)
        if edited and await self._copy_may_skip_tests(tested):
            self.shortfalls.append(Shortfall(Reason.OLD_TESTS_UNTRIED, paths=edited, left_out=self._trials.left_out))
        return [result.command for result in tested]

    async def _weigh_failures(self, results: list[Check], tree: Overlay) -> None:
        """Put each failure among `results` down to the changed tests, or else note the doubt."""
        failures = []
        for result in results:
            if result.passed:
                continue
            doubt = await self._trials.unsteadiness(result, tree)
            doubt = doubt or await self._trials.fault_of_the_copy(result.command)
            if doubt:
                self.shortfalls.append(doubt)
            else:
                failures.append(result)
        if failures:
            self.failure = OldTestsFail(tuple(failures), self._sides.changes_to(tree))

    async def _copy_may_skip_tests(self, results: list[Check]) -> bool:
        """Return whether tests that run in the working tree may be skipped in a copy, as for want of a git remote."""
        # A narrow check skips all but the tests that it names, so its count goes by which tests there are.
        of_suites = [result for result in results if result.command in self._work.user_checks]
        for result in of_suites or results:
            if self._trials.left_out and not output.counts_its_tests(result.output):
                return True
            command = result.command
            usual = output.count_skipped(self._work.latest[command].output)
            skipped = output.count_skipped(result.output)
            if skipped <= usual:
                continue
            # The change itself may have taken a test's `skip` away, which only the baseline can show.
            before = self._work.baseline.get(command)
            if before is None or skipped > output.count_skipped(before.output):
                return True
            proof = await self._trials.proof(command)
            if output.count_skipped(proof.output) > usual:
                return True
        return False

    def _runnable(self, checks: list[str], tree: Overlay) -> list[str]:
        """Return the checks, less those of the plan that name a file which `tree` lacks."""
        absent = [path for path, version in tree.items() if version is None]
        user_checks = self._work.user_checks
        return [command for command in checks if command in user_checks or not commands.names_any(command, absent)]

    def _had_old_tests(self, result: Check, tree: Overlay) -> bool:
        before = self._work.baseline.get(result.command)
        if before and before.passed and not output.ran_no_tests(before.command, before.output):
            return True
        return not self._trials.lacks_its_test(result, tree)

    def _existing(self, tree: Overlay) -> tuple[str, ...]:
        """Return the files of `tree` that were there before the run, or that can change how those are run."""
        changes = self._sides.changes_to(tree)
        return tuple(change.path for change in changes if change.old or file_kinds.configures_runner(change.path))
