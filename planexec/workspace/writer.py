"""Replaces a set of files: all of them, or none.

`main` runs in a process and a session of its own, so that it finishes even if planexec is killed. That is also why
this imports so little: it has to start quickly.
"""

import marshal
import os
import signal
import stat
import sys
from collections.abc import Iterable

from planexec.disk import Disk
from planexec.workspace import objects

File = tuple[int, str]
"""A mode as `lstat` gives it, and the object that holds the content of the file or the text of the link."""
Replacement = tuple[str, File | None, File | None]
"""A path from the root, what must be there now, and what is to be there."""

BEGUN = b"begun"
DONE = b"done"
DRAFT_NAME = ".planexec-restoring"
CHANGED_MEANWHILE = "it was saved just now"


def write_file(place: str, mode: int, content: Iterable[bytes]) -> None:
    """Write, then rename, so that no exit leaves half a file."""
    folder = os.path.dirname(place)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/{DRAFT_NAME}"
    _remove_if_present(draft)
    try:
        if stat.S_ISLNK(mode):
            os.symlink(b"".join(content), draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as output:
                output.writelines(content)
            os.chmod(draft, stat.S_IMODE(mode))
        _remove_empty_folders(place)
        os.replace(draft, place)
    except OSError:
        _remove_if_present(draft)
        raise


def replace_all(root: str, workdir: str, replacements: list[Replacement]) -> tuple[str, str] | None:
    """Make the replacements. If one fails, take back those already made, and return its path and the reason."""
    disk = Disk(root)
    made: list[Replacement] = []
    # Removals come first, so that a file can take the place of a folder, and the other way round.
    for path, old, new in sorted(replacements, key=lambda replacement: replacement[2] is not None):
        reason = _try_to_replace(disk, workdir, (path, old, new))
        if reason:
            for made_path, before, _ in reversed(made):
                _put(root, workdir, made_path, before)
            return path, reason
        made.append((path, old, new))
    return None


def _try_to_replace(disk: Disk, workdir: str, replacement: Replacement) -> str | None:
    """Make one replacement, or return why it cannot be made."""
    path, old, new = replacement
    try:
        if not _is_on_disk(disk, path, old):
            return CHANGED_MEANWHILE
        _put(disk.root, workdir, path, new)
    except OSError as error:
        return error.strerror
    return None


def _is_on_disk(disk: Disk, path: str, expected: File | None) -> bool:
    place = f"{disk.root}/{disk.spelling(path)}"
    if expected is None:
        return not (os.path.isfile(place) or os.path.islink(place))
    status = disk.status(path)
    mode, stored = expected
    if status is None:
        return False
    if stat.S_ISLNK(status.st_mode):
        return stat.S_ISLNK(mode) and os.fsencode(os.readlink(place)) == b"".join(objects.read(stored))
    with open(place, "rb") as file:
        starts_alike = all(file.read(len(piece)) == piece for piece in objects.read(stored))
        return status.st_mode == mode and starts_alike and not file.read(1)


def _put(root: str, workdir: str, path: str, file: File | None) -> None:
    place = f"{root}/{path}"
    if file:
        mode, stored = file
        write_file(place, mode, objects.read(stored))
        return
    os.unlink(place)
    folder = os.path.dirname(place)
    while not f"{workdir}/".startswith(f"{folder}/"):
        try:
            os.rmdir(folder)
        except OSError:
            return  # it still holds something
        folder = os.path.dirname(folder)


def _remove_empty_folders(place: str) -> None:
    if os.path.isdir(place) and not os.path.islink(place):
        for folder, _, _ in os.walk(place, topdown=False):
            os.rmdir(folder)


def _remove_if_present(place: str) -> None:
    if os.path.lexists(place):
        os.unlink(place)


def main(root: str, workdir: str, progress_file: str) -> None:
    """Make the replacements that come marshalled on stdin, and marshal any failure to stdout."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # If planexec is killed while it is still sending these, this fails before any file is touched.
    replacements = marshal.loads(sys.stdin.buffer.read())
    write_file(progress_file, 0o600, [BEGUN])
    failure = replace_all(root, workdir, replacements)
    if failure:
        os.unlink(progress_file)
    else:
        write_file(progress_file, 0o600, [DONE])
    marshal.dump(failure, sys.stdout.buffer)
