"""Keeps thousands of files at once, as git packs. A file of its own for each object takes several times as long.

Only git reads a pack, so such a version is like one in the user's repository: see `Blobs.copy_borrowed`.
"""

import stat
import struct
import zlib
from collections.abc import Iterable
from contextlib import suppress

from planexec.changes import Version
from planexec.store.workspace.blobs import LARGEST_SMALL_FILE, Blobs

_PACK_BYTES = 30_000_000
_PACK_VERSION = 2
_BLOB_TYPE = 3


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
