"""What the weighing is given."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from planexec.changes import FileChange
from planexec.project import Project
from planexec.results import Check

RunCheck = Callable[[str, Project], Awaitable[Check]]
"""Runs a command in a copy of the tree."""


@dataclass(frozen=True)
class Work:
    """A finished piece of work, and what is known of its checks."""

    changes: Sequence[FileChange]
    planned: Collection[str]
    """The files that the plan names, changed or not, from the root."""
    user_checks: Sequence[str]
    plan_checks: Sequence[str]
    """Those of the steps and of the whole plan."""
    latest: Mapping[str, Check]
    """Each check's result on the working tree as it is. One that is missing or has failed is never evidence."""
    baseline: Mapping[str, Check] = field(default_factory=dict)
    """Results from before any of `changes` was made."""
    outside_edits: int = 0
    """How many edits others have made, each of which makes every tree a new one."""
    flaky: Collection[str] = ()
    """The checks that have been seen to fail and to pass on one tree."""
    step_files: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For a step's own check, the files that the step names."""

    def passing(self, commands: Sequence[str]) -> list[str]:
        """Return those of `commands` that pass on the working tree, each once."""
        known = [command for command in dict.fromkeys(commands) if command in self.latest]
        return [command for command in known if self.latest[command].passed]

    @property
    def plans_own_checks(self) -> list[str]:
        """The plan's passing checks that are not also the user's, the quickest first."""
        own = [command for command in self.passing(self.plan_checks) if command not in self.user_checks]
        return sorted(own, key=lambda command: self.latest[command].seconds)
