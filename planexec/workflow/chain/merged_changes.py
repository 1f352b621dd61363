"""Puts a chain's work in the ledger of its closing run, so that `show` and `apply` take it as a whole."""

from collections.abc import Sequence

from planexec import events
from planexec.changes import FileChange, Version
from planexec.results import Coverage
from planexec.store.git import Git, is_submodule
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.store.workspace.patch import count_changed_lines
from planexec.store.workspace.workspace import Workspace


def record_merged_changes(state: RunState, workspace: Workspace, members: Sequence[RunState]) -> None:
    """Record how the merged tree differs from the chain's base, as far as that is not recorded yet."""
    before = _versions_in_base(state.setup, workspace) | _versions_that_members_found(workspace, members)
    for change in state.ledger.changes_between(0):
        before[change.path] = change.new
    changes = []
    for path, old in sorted(before.items()):
        new = workspace.blobs.add_file(path)
        if new != old:
            changes.append(FileChange(path, old, new))
    if changes:
        workspace.record(events.Edited("command", tuple(changes)))

    work = workspace.all_changes()
    coverage = Coverage(changed=tuple(change.path for change in work))
    workspace.record(events.Compared(coverage, count_changed_lines(workspace.diff(work))))


def _versions_that_members_found(workspace: Workspace, members: Sequence[RunState]) -> dict[str, Version | None]:
    """Return each file as the first run to change it found it."""
    versions: dict[str, Version | None] = {}
    for member in members:
        theirs = Workspace(member)
        for change in theirs.all_changes():
            if change.path not in versions:
                versions[change.path] = change.old
                workspace.blobs.copy_version(theirs.blobs, change.old)
    return versions


def _versions_in_base(setup: Setup, workspace: Workspace) -> dict[str, Version | None]:
    """Return the base's version of each file that the branch changes, which takes in what was mended by hand."""
    assert setup.base
    versions = {}
    for change in Git(workspace.project.root).changes_between(setup.base.commit, "HEAD"):
        if not (is_submodule(change.old) or is_submodule(change.new)):
            versions[change.path] = change.old
    workspace.blobs.borrow_from_repository()
    workspace.blobs.copy_borrowed(versions.values())
    return versions
