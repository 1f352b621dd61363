"""What the checks showed in the copy."""

import enum

from msgspec import Struct

from planexec.changes import FileChange
from planexec.results import Check
from planexec.spelling import list_some


class Reason(enum.StrEnum):
    """A way in which the evidence falls short."""

    NOTHING_FAILS = enum.auto()
    NEW_TESTS_PASS = enum.auto()
    """The one for which the executor is sent back, once."""
    FLAKY = enum.auto()
    TIMED_OUT = enum.auto()
    COPY_UNPROVED = enum.auto()
    ONLY_SEARCHES = enum.auto()
    NO_SUCH_TEST = enum.auto()
    OLD_TESTS_UNTRIED = enum.auto()
    TESTS_INSIDE_CODE = enum.auto()
    UNCLEAR_FILES = enum.auto()
    STAND_IN = enum.auto()
    COPY_UNSEEN = enum.auto()


_SENTENCES = {
    Reason.NOTHING_FAILS: "no check fails without the change",
    Reason.NEW_TESTS_PASS: "the tests in {paths} pass on the old code too",
    Reason.FLAKY: "`{command}` is flaky: it failed and passed on the same tree",
    Reason.TIMED_OUT: "`{command}` timed out with part of the change taken back",
    Reason.COPY_UNPROVED: "`{command}` does not pass in a copy of the tree, even with the change",
    Reason.ONLY_SEARCHES: "`{command}` only reads the source",
    Reason.NO_SUCH_TEST: "`{command}` has no test to run without the change",
    Reason.OLD_TESTS_UNTRIED: "no check could run the old tests in {paths} on the new code",
    Reason.TESTS_INSIDE_CODE: "the tests inside {paths} cannot be told from the code",
    Reason.UNCLEAR_FILES: "the outcome may rest on {paths}, which could be code or could judge it",
    Reason.STAND_IN: "`{command}` fails without the change, but perhaps only on the stand-ins in {paths}",
    Reason.COPY_UNSEEN: "`{command}` may not test the copy of the tree: it passes there with {paths} broken",
}


class Shortfall(Struct, frozen=True):
    reason: Reason
    command: str = ""
    paths: tuple[str, ...] = ()
    output: str = ""
    """What the check printed, or why no copy could be made."""
    left_out: tuple[str, ...] = ()
    """What was too large to copy, if that may be the cause."""

    def __str__(self) -> str:
        sentence = _SENTENCES[self.reason].format(command=self.command, paths=list_some(self.paths))
        if self.left_out:
            sentence += f" (too large to copy: {list_some(self.left_out)})"
        return sentence


class Evidence(Struct, frozen=True):
    check: Check
    """How it failed on the old code. It passes on the new."""


class OldTestsFail(Struct, frozen=True):
    """For a judge: the new code passes only with these changes to what judges it."""

    failures: tuple[Check, ...]
    changes: tuple[FileChange, ...]


class Findings(Struct, frozen=True):
    evidence: Evidence | None = None
    shortfalls: tuple[Shortfall, ...] = ()
    """Never empty if there is no evidence."""
    old_tests_fail: OldTestsFail | None = None

    @property
    def hollow_tests(self) -> Shortfall | None:
        """The fact with which to send the executor back, if there is one."""
        return next((shortfall for shortfall in self.shortfalls if shortfall.reason == Reason.NEW_TESTS_PASS), None)
