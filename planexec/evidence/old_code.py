"""Old code, new tests: does anything fail without the change?"""

from planexec.evidence import commands, names, output
from planexec.evidence.findings import Evidence, Reason, Shortfall
from planexec.evidence.sides import Overlay, Sides
from planexec.evidence.trials import Trials
from planexec.evidence.work import Work
from planexec.results import Check


class OldCode:
    """Looks for a check that fails on the old code, and leaves the outcome in `evidence` and `shortfalls`."""

    def __init__(self, work: Work, sides: Sides, trials: Trials) -> None:
        self._work = work
        self._sides = sides
        self._trials = trials
        self._code = {path for path in sides.old_code if not names.is_prose(path)}
        self._tests = self._written_tests()
        self._tests_passed = False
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
        self.shortfalls = [*doubts, self._why_nothing_fails(doubts)]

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
            self._tests_passed |= not is_analyser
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

    def _why_nothing_fails(self, doubts: list[Shortfall]) -> Shortfall:
        # After any other doubt the new tests may well be sound, and the executor could do nothing about it.
        is_clear = all(doubt.reason == Reason.ONLY_SEARCHES for doubt in doubts)
        if is_clear and self._code and self._tests and self._tests_passed:
            return self._hollow("", self._tests)
        return Shortfall(Reason.NOTHING_FAILS)

    def _hollow(self, command: str, tests: tuple[str, ...]) -> Shortfall:
        """Return the shortfall for tests that passed, which are not to blame if the tree kept some new code."""
        kept = tuple(path for path in self._sides.old_unclear if names.is_source(path))
        if kept:
            return Shortfall(Reason.UNCLEAR_FILES, command, kept)
        return Shortfall(Reason.NEW_TESTS_PASS, command, tests)

    def _only_reads(self, command: str) -> bool:
        return commands.only_searches(command, self._sides.old_code) or commands.only_analyses(command)

    def _written_tests(self) -> tuple[str, ...]:
        """Return the files in which the run wrote tests, as opposed to deleting them or configuring their runner."""
        written = [change.path for change in self._sides.changes_to(self._sides.old_tests) if change.new]
        return tuple(path for path in written if names.is_test(path) or path in self._code)


def _can_call(path: str) -> bool:
    return names.is_source(path) or names.is_script(path) or names.is_task_file(path)
