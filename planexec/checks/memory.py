"""How each check fared on each state of the tree. A resume starts with none of it."""

from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple

from planexec.changes import Version
from planexec.results import Check, Obstacle

_FAILURES_THAT_RULE_OUT_A_FLAKE = 2


class TreeId(NamedTuple):
    """Names the tree's content, for as long as this process lives."""

    outside_edits: int
    """How many edits others have made."""
    work: frozenset[tuple[str, Version | None]] = frozenset()
    """The files that the run has left different."""


class CommandResult(NamedTuple):
    check: Check
    signature: tuple[str, ...] = ()
    """What failed, less what varies from one run to the next."""
    obstacles: tuple[Obstacle, ...] = ()
    """What the sandbox seems to have stopped, if the command was confined and failed."""
    interventions: int = 0
    """How often, before it, something may have mended a failure unseen, such as a command that installs a package."""


class How(Enum):
    """The ways to run a check. A result of one says nothing of another."""

    AS_USUAL = auto()
    AS_BASELINE = auto()
    CONFINED = auto()
    IN_THE_COPY = auto()


class CheckMemory:
    def __init__(self) -> None:
        self._results: dict[tuple[str, TreeId, How], list[CommandResult]] = defaultdict(list)

    def remember(self, result: CommandResult, tree: TreeId, how: How) -> None:
        self._results[result.check.command, tree, how].append(result)

    def results(self, command: str, tree: TreeId, how: How) -> list[CommandResult]:
        return list(self._results[command, tree, how])

    def settled_result(self, command: str, tree: TreeId, interventions: int) -> CommandResult | None:
        """Return the check's result on the working tree, or None if it has to be run."""
        results = self.results(command, tree, How.AS_USUAL)
        if not results:
            return None
        latest = results[-1]
        is_confirmed = len(results) >= _FAILURES_THAT_RULE_OUT_A_FLAKE and latest.interventions == interventions
        return latest if latest.check.passed or is_confirmed else None

    def has_failed(self, command: str, tree: TreeId) -> bool:
        return any(not result.check.passed for result in self.results(command, tree, How.AS_USUAL))

    def has_failed_in_copy(self, command: str, outside_edits: int) -> bool:
        """Say whether the check has failed on any tree in the copy, since the latest edit by someone else."""
        for (known, tree, how), results in self._results.items():
            is_wanted = (known, tree.outside_edits, how) == (command, outside_edits, How.IN_THE_COPY)
            if is_wanted and any(result.check.exit_code for result in results):
                return True
        return False
