"""The contents of files, kept as git objects in a folder of the run's own."""

import hashlib
import io
import os
import threading
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from planexec.changes import FileChange, Version
from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.project import Project
from planexec.store.git import Git
from planexec.store.workspace import writer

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
    "core.fsync=none",
    f"core.hooksPath={os.devnull}",
)
_ENOUGH_FOR_A_HEADER = 1024


class Blobs:
    """Objects are written here without starting git, so that noting an edit costs next to nothing."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.folder = folder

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
            compressor = zlib.compressobj(level=1)
            pieces = [compressor.compress(_header(content)), compressor.compress(content), compressor.flush()]
            self._write(blob, b"".join(pieces))
        return blob

    def id_of(self, content: bytes) -> str:
        digest = hashlib.new(self._object_format, _header(content))
        digest.update(content)
        return digest.hexdigest()

    def checksum(self, data: bytes) -> bytes:
        """Return the digest with which git would end a file of its own."""
        return hashlib.new(self._object_format, data).digest()

    def add_file(self, path: str) -> Version | None:
        """Keep a file of the working tree as it is now. Return None if there is no such file."""
        file = writer.read_file(str(self.project.root), path)
        if file is None:
            return None
        mode, content = file
        return Version(mode, self.add(content))

    def has(self, blob: str) -> bool:
        return os.path.exists(self._path(blob))

    def read_file(self, version: Version | None) -> writer.File | None:
        """Return a version's mode and content."""
        if version is None:
            return None
        return version.mode, self.read(version)

    def read(self, version: Version | None) -> bytes:
        """Return a version's content, which for a missing file is empty."""
        if version is None:
            return b""
        try:
            with open(self._path(version.blob), "rb", buffering=0) as file:
                stored = zlib.decompress(file.read())
        except (FileNotFoundError, zlib.error):
            cause = f"The run's copy of a file (object {version.blob}) is missing or damaged, so nothing was changed."
            raise Invalid(cause, f"Restore {self.folder} from a backup, or use git to take the work back.") from None
        return stored.partition(b"\0")[2]

    def size(self, version: Version | None) -> int:
        """Return the length of a version's content, from the object's header alone. A missing one counts as empty."""
        if version is None or not self.has(version.blob):
            return 0
        with open(self._path(version.blob), "rb") as file:
            start = zlib.decompressobj().decompress(file.read(_ENOUGH_FOR_A_HEADER), _ENOUGH_FOR_A_HEADER)
        header = start.partition(b"\0")[0]
        return int(header.removeprefix(b"blob "))

    def copy_changes(self, source: "Blobs", changes: Iterable[FileChange]) -> None:
        """Keep both sides of changes whose contents another store has."""
        for change in changes:
            for version in (change.old, change.new):
                if version and not self.has(version.blob):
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
        answers = io.BytesIO(self.git().run("cat-file", "--batch", stdin="\n".join(missing).encode()))
        while header := answers.readline().split():
            if header[1] == b"blob":
                self.add(answers.read(int(header[2])))
                answers.readline()

    def _path(self, blob: str) -> str:
        # A string, because a Path would take as long as the writing itself.
        return f"{self.folder}/objects/{blob[:2]}/{blob[2:]}"

    def _write(self, blob: str, compressed: bytes) -> None:
        """Write, then rename, so that no exit leaves half an object."""
        place = self._path(blob)
        draft = f"{place}.{os.getpid()}-{threading.get_ident()}"
        if not os.path.isdir(os.path.dirname(place)):
            os.makedirs(os.path.dirname(place), exist_ok=True)
        with open(draft, "wb") as file:
            file.write(compressed)
        os.replace(draft, place)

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


def _header(content: bytes) -> bytes:
    return b"blob %d\0" % len(content)
