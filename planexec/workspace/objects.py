"""Git's loose objects, read and written a piece at a time, so that no file has to fit in memory.

The process that restores files imports this too, so it keeps to the standard library.
"""

import zlib
from collections.abc import Iterable, Iterator
from io import BufferedIOBase

PIECE_BYTES = 1_000_000


class Damaged(Exception):
    """An object is missing, or is not whole."""


def header(size: int) -> bytes:
    return b"blob %d\0" % size


def write(file: BufferedIOBase, pieces: Iterable[bytes], level: int) -> None:
    """Write an object, of which `pieces` are the header and the content."""
    compressor = zlib.compressobj(level)
    for piece in pieces:
        file.write(compressor.compress(piece))
    file.write(compressor.flush())


def read(place: str) -> Iterator[bytes]:
    """Yield the content of the object in a file."""
    pieces = _decompress(place)
    yield next(pieces).partition(b"\0")[2]
    yield from pieces


def size(place: str) -> int:
    """Return the length of an object's content, from its header alone."""
    start = next(_decompress(place))
    return int(start.partition(b"\0")[0].removeprefix(b"blob "))


def _decompress(place: str) -> Iterator[bytes]:
    decompressor = zlib.decompressobj()
    try:
        with open(place, "rb", buffering=0) as file:
            while not decompressor.eof:
                compressed = decompressor.unconsumed_tail or file.read(PIECE_BYTES)
                piece = decompressor.decompress(compressed, PIECE_BYTES)
                if not (compressed or piece):
                    raise Damaged(place)
                yield piece
    except (FileNotFoundError, zlib.error):
        raise Damaged(place) from None
