"""Takes changes out of the working tree: works out each file's new version, and writes all of them or none."""

import fcntl
import marshal
import os
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange, Version
from planexec.disk import Disk
from planexec.errors import Status, Stop
from planexec.workspace import merge, writer
from planexec.workspace.blobs import Blobs

_IMPORT_PATH = Path(writer.__file__).parents[writer.__name__.count(".")]
_START_WRITER = f"import sys; sys.path.append(sys.argv[1]); from {writer.__name__} import main; main(*sys.argv[2:])"

Record = Callable[[events.Event], None]


class Reversal(NamedTuple):
    """What it would take to remove some changes from the tree as it is now."""

    changes: tuple[FileChange, ...]
    conflicts: list[str]
    """Files in which someone has since changed the same lines."""
    obstacles: list[str]
    """Someone else's files, which stand where a file has to be put back."""

    @property
    def overwritten(self) -> dict[str, Version]:
        """The files that are in conflict, as they are now."""
        conflicts = set(self.conflicts)
        return {change.path: change.old for change in self.changes if change.old and change.path in conflicts}


class NothingWritten(Stop):
    """A file could not be replaced, and the tree is as it was."""

    def __init__(self, path: str, reason: str) -> None:
        cause = f"No file was changed, because {path} could not be replaced: {reason}."
        super().__init__(Status.FAILED, cause, "Mend that, and run the command again.")


def plan_reversal(
    blobs: Blobs, changes: Iterable[FileChange], *, force: bool = False, adds_work: bool = False
) -> Reversal:
    """Work out how to take `changes` back. With `force`, others' edits to the same lines go too.

    Where that `adds_work` to the tree, lines that someone has added at the same place are a conflict too.
    """
    disk = blobs.look_at_disk()
    needed = []
    conflicts = []
    for path, history in merge.by_file(changes).items():
        try:
            current = blobs.add_file(path, disk)
        except OSError as error:
            raise NothingWritten(path, str(error.strerror)) from None
        wanted, is_clean = merge.revert(blobs, history, current, force=force)
        if not is_clean or (adds_work and merge.has_rival(blobs, history[-1].reversed(), current)):
            conflicts.append(path)
        if wanted != current:
            needed.append(FileChange(path, current, wanted))

    blocked = obstacles(blobs.project.root, needed)
    possible = tuple(change for change in needed if change.path not in blocked)
    return Reversal(possible, conflicts, sorted(set(blocked.values())))


def write_to_tree(blobs: Blobs, outcome: events.TreeWrite, record: Record) -> None:
    """Make all the changes of an event such as `Undone`, or none.

    The intent is recorded first and the event last, so that a kill in between can be settled.
    """
    writing = Restore(blobs, outcome.changes)
    writing.prepare()
    record(events.Restoring(outcome))
    try:
        writing.write()
    except NothingWritten:
        record(events.Restoring(None))
        raise
    record(outcome)


def settle_after_kill(blobs: Blobs, outcome: events.TreeWrite, record: Record) -> bool:
    """Say whether a restore during which planexec was killed has been made. If not, none of it is left."""
    if not blobs.project.root.is_dir():
        return False
    writing = Restore(blobs, outcome.changes)
    if not outcome.changes or writing.was_finished():
        record(outcome)
        return True
    writing.back_out()
    record(events.Restoring(None))
    return False


class Restore:
    """One set of changes to the tree."""

    def __init__(self, blobs: Blobs, changes: Collection[FileChange]) -> None:
        self._blobs = blobs
        self._changes = changes
        self._progress_file = blobs.folder / "restore-progress"
        self._replacements: list[writer.Replacement] = []

    def prepare(self) -> None:
        """Read both sides of every change, so that a damaged copy is found before anything is touched."""
        self._replacements = [self._replacement(change) for change in self._changes]
        self._progress_file.unlink(missing_ok=True)

    def write(self) -> None:
        """Have `writer.main` make the prepared changes, in a process that outlives a kill, or raise NothingWritten."""
        if not self._replacements:
            return
        project = self._blobs.project
        arguments = [_IMPORT_PATH, project.root, project.workdir, self._progress_file]
        command = [sys.executable, "-I", "-S", "-c", _START_WRITER, *map(str, arguments)]
        pipe = subprocess.PIPE
        # Not `subprocess.run`, which kills its child at a Ctrl-C.
        with (
            self._lock() as lock,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=[lock], start_new_session=True
            ) as process,
        ):
            answer, complaint = process.communicate(marshal.dumps(self._replacements))
        if process.returncode != 0:
            self.back_out()
            reason = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise NothingWritten("the files", reason or "the process that wrote them was killed")
        failure = marshal.loads(answer)
        if failure:
            raise NothingWritten(*failure)

    def was_finished(self) -> bool:
        """Wait for the writer that a killed planexec has left running, and say whether it made every change."""
        with self._lock():
            return self._progress() == writer.DONE

    def back_out(self) -> None:
        """Take back what a writer had done when it was killed itself. A file that has been edited since stays."""
        if self._progress() is None:
            return
        project = self._blobs.project
        disk = self._blobs.look_at_disk()
        written = []
        for change in self._changes:
            with suppress(OSError):
                (project.root / change.path).with_name(writer.DRAFT_NAME).unlink()
            if self._blobs.add_file(change.path, disk) == change.new:
                written.append(change.reversed())
        blocked = obstacles(project.root, written)
        replacements = [self._replacement(change) for change in written if change.path not in blocked]
        failure = writer.replace_all(str(project.root), str(project.workdir), replacements)
        if failure:
            path, reason = failure
            cause = f"Files were left half restored, and {path} cannot be put back: {reason}."
            raise Stop(Status.FAILED, cause, "Mend that, and run the command again.")
        self._progress_file.unlink()

    def _replacement(self, change: FileChange) -> writer.Replacement:
        return change.path, self._whole_copy(change.old), self._whole_copy(change.new)

    def _whole_copy(self, version: Version | None) -> writer.File | None:
        """Return where a version is kept, once that has been read to its end."""
        if version is None:
            return None
        for _ in self._blobs.pieces(version):
            pass
        return version.mode, self._blobs.place_of(version.blob)

    def _progress(self) -> bytes | None:
        if not self._progress_file.exists():
            return None
        return self._progress_file.read_bytes()

    @contextmanager
    def _lock(self) -> Iterator[int]:
        """Yield a locked descriptor. A child that inherits it holds the lock for as long as it lives."""
        descriptor = os.open(self._blobs.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            os.close(descriptor)


def obstacles(root: Path, changes: Collection[FileChange]) -> dict[str, str]:
    """Return the paths that cannot be written, each with a file of someone else's that is in its way."""
    removed = {change.path for change in changes if change.new is None}
    disk = Disk(str(root))
    found = {}
    for change in changes:
        if change.old or change.new is None:
            continue  # the file is there, so nothing else can be
        for path in _files_in_the_way(root, disk.spelling(change.path)):
            if path not in removed:
                found[change.path] = path
    return found


def _files_in_the_way(root: Path, path: str) -> Iterator[str]:
    """Yield the files that stand at `path` or where it needs a folder, or that lie in a folder of that name."""
    for part in (*reversed(PurePosixPath(path).parents), PurePosixPath(path)):
        if (root / part).is_symlink() or (root / part).is_file():
            yield str(part)
            return
    place = root / path
    if place.is_dir():
        for inner in place.rglob("*"):
            if inner.is_symlink() or not inner.is_dir():
                yield str(inner.relative_to(root))
