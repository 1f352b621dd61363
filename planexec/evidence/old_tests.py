"""New code, old tests: were the tests changed to fit the code?"""

from planexec.evidence import commands, names, output
from planexec.evidence.findings import OldTestsFail, Reason, Shortfall
from planexec.evidence.sides import Overlay, Sides
from planexec.evidence.trials import Trials
from planexec.evidence.work import Work
from planexec.results import Check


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
        if self.failure or not vouching or any(map(self._trials.has_failed_in_copy, vouching)):
            return
        broken = self._sides.broken([*self._sides.old_code, *tree], vouching)
        for command in vouching:
            if broken and not (await self._trials.result(command, broken)).passed:
                return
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
        return tuple(change.path for change in changes if change.old or names.configures_runner(change.path))
