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
        self.failure: OldTestsFail | None = None
        self.shortfalls: list[Shortfall] = []

    async def try_them(self) -> None:
        """Run the checks with every change to the tests taken back."""
        tree = self._sides.old_tests
        if not tree:
            return
        checks = self._checks(may_be_rewritten=bool(self._edited))
        any_ran = await self._try(checks, tree)
        # A check that was failing before the run fails whatever became of its tests.
        is_suite_red = len(self._work.passing(self._work.user_checks)) < len(set(self._work.user_checks))
        if self._edited and (is_suite_red or not any_ran or await self._copy_skips_tests(checks, tree)):
            self.shortfalls.append(Shortfall(Reason.OLD_TESTS_UNTRIED, paths=self._edited))

    async def try_without_unclear_files(self) -> None:
        """Take back the files that could be on either side too, which shows whether the old tests depend on them."""
        unclear = self._sides.old_unclear
        if not unclear:
            return
        if self.failure:
            changes = self._sides.changes_to(self._sides.old_tests | unclear)
            self.failure = OldTestsFail(self.failure.failures, changes)
            return
        tree = self._sides.old_tests | unclear
        checks = self._checks(may_be_rewritten=bool(self._existing(unclear)))
        affordable = [command for command in checks if self._trials.can_afford(command, tree)]
        await self._try(affordable, tree)
        if affordable != checks:
            self.shortfalls.append(Shortfall(Reason.UNCLEAR_FILES, paths=tuple(unclear)))

    def _checks(self, *, may_be_rewritten: bool) -> list[str]:
        """Return the user's checks, and the plan's too where they may run an old test that the user's do not."""
        checks = self._work.passing(self._work.user_checks)
        if checks and not may_be_rewritten:
            return checks
        for command in self._work.plans_own_checks:
            if not commands.only_searches(command, ()) and not commands.only_analyses(command):
                checks.append(command)
        return checks

    async def _try(self, checks: list[str], tree: Overlay) -> bool:
        """Run the checks on `tree`, and return whether any had a test to run."""
        results = []
        for command in self._runnable(checks, tree):
            results.append(await self._trials.result(command, tree))
        results = [result for result in results if self._had_old_tests(result, tree)]

        failures = []
        for result in results:
            if result.passed:
                continue
            doubt = await self._trials.doubt(result, tree, is_last_use=False)
            if doubt:
                self.shortfalls.append(doubt)
            else:
                failures.append(result)
        if failures:
            self.failure = OldTestsFail(tuple(failures), self._sides.changes_to(tree))
        return any(not commands.only_analyses(result.command) for result in results)

    async def _copy_skips_tests(self, checks: list[str], tree: Overlay) -> bool:
        """Return whether tests that run in the working tree are skipped in a copy, as for want of ignored data."""
        for command in self._runnable(checks, tree):
            usual = output.count_skipped(self._work.latest[command].output)
            result = await self._trials.result(command, tree)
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
