"""Replaces a set of files: all of them, or none.

Usage: python writer.py ROOT WORKDIR PROGRESS_FILE < pickled replacements

It runs as a script in a session of its own, so that it finishes even if planexec is killed. That is also why it
imports nothing from the package: it has to start quickly.
"""

import os
import pickle
import signal
import stat
import sys

File = tuple[int, bytes]
"""A mode as `lstat` gives it, and the content of the file or the text of the link."""
Replacement = tuple[str, File | None, File | None]
"""A path from the root, what must be there now, and what is to be there."""

BEGUN = b"begun"
DONE = b"done"
DRAFT_NAME = ".planexec-restoring"
CHANGED_MEANWHILE = "it was saved just now"


def read_file(root: str, path: str) -> File | None:
    """Return a file or link of the tree, or None if there is no such file."""
    if is_linked_folder(root, os.path.dirname(path)):
        return None  # this would be some other file
    return read_place(f"{root}/{path}")


def is_linked_folder(root: str, folder: str) -> bool:
    """Say whether a folder of the tree is a link, or is reached through one."""
    while folder:
        if os.path.islink(f"{root}/{folder}"):
            return True
        folder = folder.rpartition("/")[0]
    return False


def read_place(place: str) -> File | None:
    """Return the file or link at an absolute path, or None if there is no such file."""
    try:
        mode = os.lstat(place).st_mode
        if stat.S_ISLNK(mode):
            return stat.S_IFLNK, os.fsencode(os.readlink(place))
        if stat.S_ISREG(mode):
            with open(place, "rb", buffering=0) as file:
                return mode, file.read()
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def write_file(place: str, file: File) -> None:
    """Write, then rename, so that no exit leaves half a file."""
    mode, content = file
    folder = os.path.dirname(place)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/{DRAFT_NAME}"
    _remove_if_present(draft)
    try:
        if stat.S_ISLNK(mode):
            os.symlink(content, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as output:
                output.write(content)
            os.chmod(draft, stat.S_IMODE(mode))
        _remove_empty_folders(place)
        os.replace(draft, place)
    except OSError:
        _remove_if_present(draft)
        raise


def replace_all(root: str, workdir: str, replacements: list[Replacement]) -> tuple[str, str] | None:
    """Make the replacements. If one fails, take back those already made, and return its path and the reason."""
    made: list[Replacement] = []
    # Removals come first, so that a file can take the place of a folder, and the other way round.
    for path, old, new in sorted(replacements, key=lambda replacement: replacement[2] is not None):
        reason = _try_to_replace(root, workdir, (path, old, new))
        if reason:
            for made_path, before, _ in reversed(made):
                _put(root, workdir, made_path, before)
            return path, reason
        made.append((path, old, new))
    return None


def _try_to_replace(root: str, workdir: str, replacement: Replacement) -> str | None:
    """Make one replacement, or return why it cannot be made."""
    path, old, new = replacement
    try:
        if read_file(root, path) != old:
            return CHANGED_MEANWHILE
        _put(root, workdir, path, new)
    except OSError as error:
        return error.strerror
    return None


def _put(root: str, workdir: str, path: str, file: File | None) -> None:
    place = f"{root}/{path}"
    if file:
        write_file(place, file)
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


def _main(root: str, workdir: str, progress_file: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # If planexec is killed while it is still sending these, this fails before any file is touched.
    replacements = pickle.load(sys.stdin.buffer)
    write_file(progress_file, (0o600, BEGUN))
    failure = replace_all(root, workdir, replacements)
    if failure:
        os.unlink(progress_file)
    else:
        write_file(progress_file, (0o600, DONE))
    pickle.dump(failure, sys.stdout.buffer)


if __name__ == "__main__":
    _main(*sys.argv[1:])
