"""Puts a chain's work in the ledger of its closing run, so that `show` and `apply` take it as a whole."""

import stat
from collections.abc import Sequence

from planexec import events
from planexec.changes import FileChange, Version
from planexec.results import Coverage
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.workspace.index import SUBMODULE_MODE
from planexec.store.workspace.patch import count_changed_lines
from planexec.store.workspace.workspace import Workspace

_NO_FILE = "000000"


def record_merged_changes(journal: Journal, workspace: Workspace, members: Sequence[Journal]) -> None:
    """Record how the merged tree differs from the chain's base, as far as that is not recorded yet."""
    before = _versions_in_base(journal, workspace) | _versions_that_members_found(workspace, members)
    for change in journal.ledger.changes_between(0):
        before[change.path] = change.new
    byproducts: set[str] = set()
    for member in members:
        byproducts.update(member.ledger.byproducts)

    changes = []
    for path, old in sorted(before.items()):
        new = workspace.blobs.add_file(path)
        if new != old:
            changes.append(FileChange(path, old, new))
    if changes:
        ignored = tuple(change.path for change in changes if change.path in byproducts)
        workspace.record(events.Edited("command", tuple(changes), ignored))

    work = [change for change in workspace.all_changes() if change.path not in byproducts]
    coverage = Coverage(changed=tuple(change.path for change in work))
    workspace.record(events.Compared(coverage, count_changed_lines(workspace.diff(work))))


def _versions_that_members_found(workspace: Workspace, members: Sequence[Journal]) -> dict[str, Version | None]:
    """Return each file as the first run to change it found it."""
    versions: dict[str, Version | None] = {}
    for member in members:
        theirs = Workspace(member)
        for change in theirs.all_changes():
            if change.path not in versions:
                versions[change.path] = change.old
                workspace.blobs.add(theirs.blobs.read(change.old))
    return versions


def _versions_in_base(journal: Journal, workspace: Workspace) -> dict[str, Version | None]:
    """Return the base's version of each file that the branch changes, which takes in what was mended by hand."""
    assert journal.setup.base
    fields = Git(workspace.project.root).paths("diff-tree", "-r", "-z", journal.setup.base.commit, "HEAD", "--")
    versions: dict[str, Version | None] = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, blob, *_ = header.removeprefix(":").split()
        mode = int(old_mode, 8)
        if SUBMODULE_MODE in (old_mode, new_mode):
            continue
        if old_mode == _NO_FILE:
            versions[path] = None
        else:
            versions[path] = Version(stat.S_IFLNK if stat.S_ISLNK(mode) else mode, blob)
    workspace.blobs.borrow_from_repository()
    workspace.blobs.copy_borrowed(versions.values())
    return versions
