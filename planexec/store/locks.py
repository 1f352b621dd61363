"""One run at a time in a working tree. The kernel frees a lock when its holder dies, however it dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from planexec.errors import Invalid
from planexec.project import Project

_TRIES = 5
_PAUSE_SECONDS = 0.02


def hold_tree(project: Project, who: str) -> AbstractContextManager[None]:
    """Lock the working tree, or raise Invalid. Anyone who is refused meanwhile is told `who` has it."""
    return _hold(project.state, who, f"The working tree {project.root}")


def hold_run(folder: Path) -> AbstractContextManager[None]:
    """Lock a run's folder, or raise Invalid."""
    return _hold(folder, "another planexec", f"Run {folder.name}")


@contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock on the file. Without `wait`, raise BlockingIOError if someone else has it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as opened:
        fcntl.flock(opened, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def _hold(folder: Path, who: str, what: str) -> Iterator[None]:
    with ExitStack() as held:
        for _ in range(_TRIES):
            try:
                held.enter_context(locked(folder / "lock", wait=False))
                break
            except BlockingIOError:
                time.sleep(_PAUSE_SECONDS)  # `holder` takes the lock for an instant, to test it
        else:
            advice = "Wait for it or stop it; a new run can use --worktree."
            raise Invalid(f"{what} is in use by {holder(folder)}.", advice)
        held.callback((folder / "holder").unlink, missing_ok=True)
        (folder / "holder").write_text(f"{who} (process {os.getpid()})")
        yield


def holder(folder: Path) -> str | None:
    """Return who holds the folder's lock, or None if it is free."""
    try:
        name = (folder / "holder").read_text()
        # A holder that was killed leaves its name, so only the lock can tell.
        with locked(folder / "lock", wait=False):
            return None
    except BlockingIOError:
        return name
    except FileNotFoundError:
        return None
