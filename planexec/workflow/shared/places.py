"""Where commands run: in the user's own tree, or in a copy that has to stand in for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planexec.evidence.commands import words_of
from planexec.paths import is_marked_by_a_tool
from planexec.project import Project
from planexec.sandbox.mount import Mount
from planexec.sandbox.sandbox import Sandbox
from planexec.store.copies import redirection
from planexec.store.state.setup import Setup
from planexec.store.worktree.repository import common_dir


@dataclass(frozen=True)
class Place:
    tree: Project
    environment: dict[str, str] = field(default_factory=dict)
    start: Path | None = None
    """Where checks start, if the tree is mounted at the user's."""
    replaces: Sequence[Path] = ()
    """Otherwise, the trees whose paths have to be replaced in commands."""

    def redirect(self, command: str) -> str:
        for original in self.replaces:
            command = redirection.redirect_command(command, original, self.tree.root)
        return command


def is_mounted(setup: Setup, sandbox: Sandbox) -> bool:
    """Say whether copies stand at the user's path. Not if a check would then build them into the user's own output."""
    for command in setup.settings.verify:
        for word in words_of(command):
            named = (setup.origin.workdir / word).resolve()
            if not named.is_relative_to(setup.origin.root) and is_marked_by_a_tool(str(named)):
                return False
    return sandbox.can_mount


def prepare_place(tree: Project, setup: Setup, sandbox: Sandbox, scratch: Path) -> Place:
    """Return what it takes for commands to see `tree`. It blocks, and `scratch` must outlast them."""
    origin = setup.origin
    if tree.root == origin.root:
        return Place(tree)
    # A planner that works in a worktree may write that path into a check.
    originals = tuple(dict.fromkeys(root for root in (origin.root, setup.project.root) if root != tree.root))
    environment = redirection.sparing_outside_builds(origin.root, tree.root)
    if is_mounted(setup, sandbox):
        git_dir = common_dir(origin.root) if origin.is_git else None
        sandbox.add_mount(Mount.of(tree.root, originals, git_dir, scratch))
        return Place(tree, environment, start=origin.workdir)
    environment |= redirection.redirect_environment(origin.root, tree.root, scratch)
    return Place(tree, environment, replaces=originals)
