"""The contents of files, kept as git objects in a folder of the run's own.

A project's runs share the large ones by hard links, so the file system counts who still needs each. Thousands of small
ones go into packs, which only git reads: such a version is like one in the user's repository.
"""

import hashlib
import os
import stat
import struct
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO

from planexec.changes import FileChange, Version
from planexec.disk import Disk
from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.project import Project
from planexec.store.git import Git
from planexec.store.runs import RunFolder
from planexec.workspace import objects

LARGEST_SMALL_FILE = 100_000
"""A larger one is streamed and shared. It is not compressed, which would take ten times as long."""
LARGEST_TEXT = 20_000_000
"""A larger file is never held in memory, and so is not compared or merged by its lines."""

# Whatever the user has configured, files are compared and kept byte for byte.
_NO_CONVERSION = "* -text -eol -filter -ident -working-tree-encoding\n"
_SETTINGS = (
    "core.fileMode=true",
    "core.autocrlf=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.sparseCheckout=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.symlinks=true",
    "core.ignoreCase=false",
    "core.fsync=none",
    f"core.bigFileThreshold={LARGEST_TEXT}",
    f"core.hooksPath={os.devnull}",
)

_PACK_BYTES = 30_000_000
_PACK_VERSION = 2
_BLOB_TYPE = 3


class Blobs:
    """Objects are written here without starting git, so that noting an edit costs next to nothing."""

    def __init__(self, project: Project, folder: Path, shared: Path | None = None) -> None:
        self.project = project
        self.folder = folder
        self._shared = shared

    @classmethod
    def of_run(cls, project: Project, run: RunFolder) -> "Blobs":
        return cls(project, run.snapshots, run.shared_copies)

    def git(self, index: Path | None = None, **variables: str) -> Git:
        """Return git, aimed at this folder in the place of the user's `.git`."""
        self._create()
        options = []
        for setting in _SETTINGS:
            options += ["-c", setting]
        # A worktree may be gone by the time someone asks what its run changed.
        tree = self.project.root if self.project.root.is_dir() else self.folder
        index = index or self.folder / "index"
        places = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}
        return Git(tree, *options, **places, **variables)

    def add(self, content: bytes) -> str:
        """Keep `content`, and return its id."""
        blob = self.id_of(content)
        if not self.has(blob):
            draft = self._write_draft([objects.header(len(content)), content], level=1)
            os.replace(draft, self._new_place(blob))
        return blob

    def id_of(self, content: bytes) -> str:
        digest = hashlib.new(self._object_format, objects.header(len(content)))
        digest.update(content)
        return digest.hexdigest()

    def checksum(self, data: bytes) -> bytes:
        """Return the digest with which git would end a file of its own."""
        return hashlib.new(self._object_format, data).digest()

    def add_file(self, path: str, disk: Disk | None = None) -> Version | None:
        """Keep a file of the working tree as it is now. Return None if there is no such file."""
        disk = disk or self.look_at_disk()
        status = disk.status(path)
        if status is None:
            return None
        place = f"{disk.root}/{path}"
        try:
            if stat.S_ISLNK(status.st_mode):
                return Version(stat.S_IFLNK, self.add(os.fsencode(os.readlink(place))))
            with open(place, "rb") as file:
                return Version(status.st_mode, self._add_from(file, os.fstat(file.fileno()).st_size))
        except FileNotFoundError:
            return None

    def add_files(self, paths: Iterable[str]) -> dict[str, Version | None]:
        disk = self.look_at_disk()
        return {path: self.add_file(path, disk) for path in paths}

    def look_at_disk(self) -> Disk:
        return Disk(str(self.project.root))

    def has(self, blob: str) -> bool:
        return os.path.exists(self.place_of(blob))

    def place_of(self, blob: str) -> str:
        # A string, because a Path would take as long as the writing itself.
        return f"{self.folder}/objects/{blob[:2]}/{blob[2:]}"

    def pieces(self, version: Version) -> Iterator[bytes]:
        """Yield a version's content, however large."""
        try:
            yield from objects.read(self.place_of(version.blob))
        except objects.Damaged:
            cause = f"The run's copy of a file (object {version.blob}) is missing or damaged, so nothing was changed."
            raise Invalid(cause, f"Restore {self.folder} from a backup, or use git to take the work back.") from None

    def read(self, version: Version | None) -> bytes:
        """Return a version's content. It is empty for a missing file, and for one that is too large to be text."""
        if version is None or self.size(version) > LARGEST_TEXT:
            return b""
        return b"".join(self.pieces(version))

    def size(self, version: Version | None) -> int:
        """Return the length of a version's content. One that is missing counts as empty."""
        if version is not None:
            with suppress(objects.Damaged):
                return objects.size(self.place_of(version.blob))
        return 0

    def copy_changes(self, source: "Blobs", changes: Iterable[FileChange]) -> None:
        """Keep both sides of changes whose contents another store has."""
        for change in changes:
            self.copy_version(source, change.old)
            self.copy_version(source, change.new)

    def copy_version(self, source: "Blobs", version: Version | None) -> None:
        if version is None or self.has(version.blob):
            return
        size = source.size(version)
        if size > LARGEST_SMALL_FILE:
            self._add_large(size, partial(source.pieces, version))
        else:
            self.add(source.read(version))

    def borrow_from_repository(self) -> None:
        """Let git read the user's objects through this folder. It never writes there."""
        self._create()
        if self.project.is_git:
            objects = Git(self.project.root).text("rev-parse", "--path-format=absolute", "--git-path", "objects")
            replace_bytes(self.folder / "objects/info/alternates", os.fsencode(f"{objects}\n"))

    def copy_borrowed(self, versions: Iterable[Version | None]) -> None:
        """Make a loose copy of any of these that is only in a pack or in the user's repository, which may lose it."""
        wanted = {version.blob for version in versions if version}
        missing = [blob for blob in wanted if not self.has(blob)]
        if not missing:
            return
        git = self.git()
        with tempfile.TemporaryFile(dir=self.folder) as answers:
            git.stream("cat-file", "--batch", stdin="\n".join(missing).encode(), stdout=answers)
            answers.seek(0)
            while header := answers.readline().split():
                if header[1] == b"blob":
                    self._add_from(answers, int(header[2]))
                    answers.readline()

    def _add_from(self, file: IO[bytes], size: int) -> str:
        """Keep the next `size` bytes of a file."""
        if size <= LARGEST_SMALL_FILE:
            return self.add(file.read(size))
        return self._add_large(size, partial(_pieces_of, file, file.tell(), size))

    def _add_large(self, size: int, read: Callable[[], Iterator[bytes]]) -> str:
        """Keep the content that `read` yields. It is read a second time only if no run has it yet."""
        digest = hashlib.new(self._object_format, objects.header(size))
        for piece in read():
            digest.update(piece)
        blob = digest.hexdigest()
        if self._shared:
            with suppress(OSError):
                os.link(self._shared / blob, self._new_place(blob))
        if self.has(blob):
            return blob
        return self._write_large(size, read())

    def _write_large(self, size: int, content: Iterable[bytes]) -> str:
        digest = hashlib.new(self._object_format)  # anew, since the file may have been saved meanwhile

        def digested() -> Iterator[bytes]:
            for piece in chain([objects.header(size)], content):
                digest.update(piece)
                yield piece

        draft = self._write_draft(digested(), level=0)
        blob = digest.hexdigest()
        os.replace(draft, self._new_place(blob))
        if self._shared:
            with suppress(OSError):  # another run was first, or the disk has no hard links
                self._shared.mkdir(exist_ok=True, mode=0o700)
                os.link(self.place_of(blob), self._shared / blob)
        return blob

    def _write_draft(self, pieces: Iterable[bytes], level: int) -> str:
        """Write an object under a passing name, so that no exit leaves half of one under its own."""
        draft = f"{self.folder}/objects/draft-{os.getpid()}-{threading.get_ident()}"
        with open(draft, "wb") as file:
            objects.write(file, pieces, level)
        return draft

    def _new_place(self, blob: str) -> str:
        place = self.place_of(blob)
        if not os.path.isdir(os.path.dirname(place)):
            os.makedirs(os.path.dirname(place), exist_ok=True)
        return place

    @cached_property
    def _object_format(self) -> str:
        return self.git().text("rev-parse", "--show-object-format")

    def _create(self) -> None:
        attributes = self.folder / "info/attributes"
        if attributes.exists():
            return
        object_format = "sha1"
        if self.project.is_git:
            object_format = Git(self.project.root).text("rev-parse", "--show-object-format")
        options = ("--quiet", "--bare", "--template=", f"--object-format={object_format}")
        Git(self.folder.parent).run("init", *options, str(self.folder))
        replace_bytes(attributes, _NO_CONVERSION.encode())
        self._object_format = object_format


def _pieces_of(file: IO[bytes], start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    while size:
        length = min(size, objects.PIECE_BYTES)
        # A file that is cut short meanwhile must still make a whole object. The next scan reads it again.
        yield file.read(length).ljust(length, b"\0")
        size -= length


def keep_files(blobs: Blobs, paths: Iterable[str]) -> dict[str, Version | None]:
    """Keep files of the working tree as they are now. A missing one is None, and an unreadable one is left out."""
    disk = blobs.look_at_disk()
    pack = _Pack(blobs)
    versions: dict[str, Version | None] = {}
    for path in paths:
        with suppress(PermissionError, FileNotFoundError):
            status = disk.status(path)
            # Git reads a pack through once more to index it, which for a large file costs more than is saved.
            if status and stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_SMALL_FILE:
                with open(f"{disk.root}/{path}", "rb", buffering=0) as file:
                    versions[path] = Version(status.st_mode, pack.add(file.read()))
            else:
                versions[path] = blobs.add_file(path, disk)
    pack.write()
    return versions


class _Pack:
    """The format is in git's manual, under gitformat-pack."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._objects: dict[str, bytes] = {}
        self._size = 0

    def add(self, content: bytes) -> str:
        """Return the id of `content`, which is kept by the time that `write` returns."""
        blob = self._blobs.id_of(content)
        self._objects[blob] = _object_header(len(content)) + zlib.compress(content, level=1)
        self._size += len(content)
        if self._size > _PACK_BYTES:
            self.write()
        return blob

    def write(self) -> None:
        """Hand git the objects that have been added since the last time."""
        if not self._objects:
            return
        header = struct.pack(">4sII", b"PACK", _PACK_VERSION, len(self._objects))
        pack = header + b"".join(self._objects.values())
        self._blobs.git().run("index-pack", "--stdin", stdin=pack + self._blobs.checksum(pack))
        self._objects = {}
        self._size = 0


def _object_header(size: int) -> bytes:
    """Encode the type and the size: four bits of it in the first byte, then seven in each while the top bit is set."""
    header = bytearray([_BLOB_TYPE << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
