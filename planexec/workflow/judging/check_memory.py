"""How each check fared on each state of the working tree. A resume starts with none of it."""

from collections import defaultdict
from typing import NamedTuple

from planexec.workflow.judging.tree_identity import TreeId
from planexec.workflow.shared.commands import CommandResult

_FAILURES_THAT_RULE_OUT_A_FLAKE = 2


class _Run(NamedTuple):
    result: CommandResult
    interventions: int


class CheckMemory:
    """`interventions` counts what may have mended a failure unseen, such as a command that installs a package."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, TreeId], list[_Run]] = defaultdict(list)

    def recall(self, command: str, tree: TreeId, interventions: int) -> CommandResult | None:
        """Return the check's result on this tree, or None if it has to be run."""
        runs = self._runs[command, tree]
        if not runs:
            return None
        latest = runs[-1]
        is_confirmed = len(runs) >= _FAILURES_THAT_RULE_OUT_A_FLAKE and latest.interventions == interventions
        if latest.result.check.passed or is_confirmed:
            return latest.result
        return None

    def remember(self, result: CommandResult, tree: TreeId, interventions: int) -> None:
        self._runs[result.check.command, tree].append(_Run(result, interventions))

    def has_failed(self, command: str, tree: TreeId) -> bool:
        return any(not run.result.check.passed for run in self._runs[command, tree])
