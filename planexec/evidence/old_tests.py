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
        any_ran = await self._try(self._checks(may_be_rewritten=bool(self._edited)), tree)
        # A check that was failing before the run fails whatever became of its tests.
        is_suite_red = len(self._work.passing(self._work.user_checks)) < len(set(self._work.user_checks))
        if self._edited and (is_suite_red or not any_ran):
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
        affordable = [command for command in checks if is_decisive or self._trials.can_afford(command, tree)]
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
        checks = self._runnable(checks, tree)
        results = await self._results(checks, tree)
        unsure = [result.command for result in results if self._may_have_skipped(result, tree)]
        lacking = await self._trials.lacking(tree) if unsure else ()
        await self._weigh_failures(results, tree)

        # The first try is without the ignored files, so that nothing built from the new tests stands in for the old.
        # After a failure there is no need for a second, since the judge reads every change to the tests.
        if lacking and not self.failure:
            with self._trials.adding(lacking):
                await self._weigh_failures(await self._results(unsure, tree), tree)
                await self._doubt_skipped_tests(unsure, tree)
        else:
            await self._doubt_skipped_tests(checks, tree)
        ran = [result.command for result in results if self._had_old_tests(result, tree)]
        return any(not commands.only_analyses(command) for command in ran)

    async def _results(self, checks: list[str], tree: Overlay) -> list[Check]:
        return [await self._trials.result(command, tree) for command in checks]

    def _may_have_skipped(self, result: Check, tree: Overlay) -> bool:
        """Return whether a check that did not fail in the copy may have left out a test that the changes bear on."""
        command = result.command
        if result.exit_code != 0 or commands.only_analyses(command) or not self._trials.needs_the_copy(command, tree):
            return False
        # Even a runner that counts does not know of a test that just returns.
        if self._existing(tree) or not output.counts_its_tests(result.output):
            return True
        return output.count_skipped(result.output) > output.count_skipped(self._work.latest[command].output)

    async def _weigh_failures(self, results: list[Check], tree: Overlay) -> None:
        """Put each failure among `results` down to the changed tests, or else note the doubt."""
        failures = []
        for result in results:
            if result.passed or not self._had_old_tests(result, tree):
                continue
            doubt = await self._trials.doubt(result, tree, may_repeat_slow=False)
            if doubt:
                self.shortfalls.append(doubt)
            else:
                failures.append(result)
        if failures:
            self.failure = OldTestsFail(tuple(failures), self._sides.changes_to(tree))

    async def _doubt_skipped_tests(self, checks: list[str], tree: Overlay) -> None:
        edited = self._existing(tree)
        if edited and await self._copy_skips_tests(checks, tree):
            self.shortfalls.append(Shortfall(Reason.OLD_TESTS_UNTRIED, paths=edited))

    async def _copy_skips_tests(self, checks: list[str], tree: Overlay) -> bool:
        """Return whether tests that run in the working tree are skipped in a copy, as for want of a git remote."""
        for command in checks:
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
