"""One run at a time in a working tree. The kernel frees a lock when its holder dies, however it dies."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from planexec.errors import Invalid
from planexec.project import Project


def hold_tree(project: Project, who: str) -> AbstractContextManager[None]:
    """Lock the working tree, or raise Invalid. Anyone who is refused meanwhile is told `who` has it."""
    return _hold(project.state, who, f"The working tree {project.root}")


def hold_run(folder: Path) -> AbstractContextManager[None]:
    """Lock a run's folder, or raise Invalid."""
    return _hold(folder, "another planexec", f"Run {folder.name}")


@contextmanager
def _hold(folder: Path, who: str, what: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        lock.acquire(timeout=0.1)  # `holder` takes the lock for an instant, to test it
    except Timeout:
        advice = "Wait for it or stop it; a new run can use --worktree."
        raise Invalid(f"{what} is in use by {holder(folder)}.", advice) from None
    try:
        (folder / "holder").write_text(f"{who} (process {os.getpid()})")
        yield
    finally:
        (folder / "holder").unlink(missing_ok=True)
        lock.release()


def holder(folder: Path) -> str | None:
    """Return who holds the folder's lock, or None if it is free."""
    try:
        name = (folder / "holder").read_text()
        # A holder that was killed leaves its name, so only the lock can tell.
        with FileLock(folder / "lock", timeout=0):
            return None
    except Timeout:
        return name
    except FileNotFoundError:
        return None
