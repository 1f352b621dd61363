"""Brings the user's index up to the new commits, so that what they had staged is still what is staged."""

from collections.abc import Iterator
from contextlib import contextmanager

from planexec.changes import FileChange
from planexec.committing.contents import Contents
from planexec.committing.repository import Files, Repository
from planexec.errors import Status, Stop
from planexec.spelling import list_some
from planexec.store.workspace import merge


def staged_by_the_user(repository: Repository, contents: Contents) -> Files:
    """Return what is staged and is not just the runs' work. Raise Stop if it cannot stay staged beside that work."""
    staged = {}
    for path, version in repository.staged().items():
        if not contents.passes_through(path, version):
            staged[path] = version
    _, conflicts = _merge_into_staged(repository, staged, contents.final)
    if conflicts:
        cause = f"Nothing was committed, because you have staged changes to the same lines: {list_some(conflicts)}."
        raise Stop(Status.FAILED, cause, "Commit or unstage those, then `planexec commit`.")
    return staged


@contextmanager
def staging_ahead(repository: Repository, staged: Files, to_commit: Files) -> Iterator[None]:
    """Stage the work before it is committed, and take that back if the block fails.

    After a kill, an index that lagged behind HEAD would have the user's next commit revert the work.
    """
    entries, _ = _merge_into_staged(repository, staged, to_commit)
    was_staged = repository.staged()
    before = {path: was_staged.get(path, repository.in_base(path)) for path in entries}
    repository.write_entries(repository.git, entries)
    try:
        yield
    except BaseException:
        repository.write_entries(repository.git, before)
        raise


def update_index(repository: Repository, staged: Files, committed: Files) -> None:
    """Add what was committed to the user's index, around what was `staged` before."""
    entries, _ = _merge_into_staged(repository, staged, committed)
    repository.write_entries(repository.git, entries)


def _merge_into_staged(repository: Repository, staged: Files, committed: Files) -> tuple[Files, list[str]]:
    """Return the entries that the index needs, and the paths whose staged version conflicts."""
    entries = {path: version for path, version in committed.items() if path not in staged}
    conflicts = []
    shared = sorted(committed.keys() & staged.keys())
    repository.prepare_to_convert(shared)
    for path in shared:
        if staged[path] == repository.on_disk(path):
            continue  # all of the file is staged, the run's changes included
        repository.blobs.copy_borrowed([staged[path], committed[path]])
        change = FileChange(path, repository.in_base(path), committed[path])
        version, is_clean = merge.apply(repository.blobs, change, staged[path])
        if is_clean:
            entries[path] = version
        else:
            conflicts.append(path)
    return entries, conflicts
