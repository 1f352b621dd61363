"""Writes kept versions of files into the working tree, and keeps plain copies of what that replaces."""

import fcntl
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from planexec.changes import FileChange, Version
from planexec.disk import Disk
from planexec.errors import Status, Stop
from planexec.store.ledger import Ledger
from planexec.workspace import writer
from planexec.workspace.blobs import Blobs

_IMPORT_PATH = Path(writer.__file__).parents[writer.__name__.count(".")]
_START_WRITER = f"import sys; sys.path.append(sys.argv[1]); from {writer.__name__} import main; main(*sys.argv[2:])"

EARLIER = ".earlier"
"""In a folder of copies, `.earlier/N/PATH` is a file as it was at checkpoint N."""


class NothingWritten(Stop):
    """A file could not be replaced, and the tree is as it was."""

    def __init__(self, path: str, reason: str) -> None:
        cause = f"No file was changed, because {path} could not be replaced: {reason}."
        super().__init__(Status.FAILED, cause, "Mend that, and run the command again.")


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
        """Have `writer.py` make the prepared changes, in a process that outlives a kill, or raise NothingWritten."""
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
            answer, complaint = process.communicate(pickle.dumps(self._replacements))
        if process.returncode != 0:
            self.back_out()
            reason = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise NothingWritten("the files", reason or "the process that wrote them was killed")
        failure = pickle.loads(answer)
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


def write_plain_copies(blobs: Blobs, parent: Path, checkpoint: int, versions: dict[str, Version]) -> str | None:
    """Write the versions into a new folder under `parent`, and return that folder."""
    if not versions:
        return None
    parent.mkdir(exist_ok=True)
    folder = tempfile.mkdtemp(dir=parent, prefix=f"{checkpoint}-")
    for path, version in versions.items():
        writer.write_file(f"{folder}/{path}", version.mode, blobs.pieces(version))
    return folder


def versions_replaced_by(changes: Iterable[FileChange]) -> dict[str, Version]:
    return {change.path: change.old for change in changes if change.old}


def before_each_edit(ledger: Ledger, start: int, paths: Collection[str]) -> dict[str, Version]:
    """Return these files as the run found them, at first and after each save by someone else."""
    found = {}
    left_as: dict[str, Version | None] = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start):
        for change in edit.changes:
            if change.path in paths and change.old and change.old != left_as.get(change.path):
                found[f"{EARLIER}/{checkpoint}/{change.path}"] = change.old
            left_as[change.path] = change.new
    return found


def overwritten_after_commands(blobs: Blobs, ledger: Ledger, start: int) -> dict[str, Version]:
    """Return the files to which a command added lines that the run has since removed.

    A save during a command cannot be told from the command's own work, and no later version has those lines.
    """
    final = {change.path: change.new for change in ledger.own_changes(start, with_unclaimed=True)}
    found = {}
    for checkpoint, edit in enumerate(ledger.edits[start:], start + 1):
        if edit.cause != "command":
            continue
        for change in ledger.own_changes(checkpoint - 1, checkpoint, with_unclaimed=True):
            if change.new in (None, final[change.path]):
                continue
            added = _lines(blobs, change.new) - _lines(blobs, change.old)
            if change.new and added - _lines(blobs, final[change.path]):
                found[f"{EARLIER}/{checkpoint}/{change.path}"] = change.new
    return found


def _lines(blobs: Blobs, version: Version | None) -> set[bytes]:
    return set(blobs.read(version).splitlines())
