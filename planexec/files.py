"""Reading and writing the files that people keep."""

import os
import re
from pathlib import Path

from planexec.errors import Invalid

REPLACEMENT = "\ufffd"
MAX_BYTES = 2_000_000


def decode(data: bytes, name: str) -> str:
    """Return UTF-8 data as text, without its byte-order mark and with plain line ends. Errors call it `name`."""
    if len(data) > MAX_BYTES:
        raise Invalid(f"{name} is larger than the limit of 2 MB.", "Split it into smaller files.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{name} is not UTF-8 text (line {line}).", "Save it as UTF-8 and try again.") from None
    if "\0" in text:
        raise Invalid(f"{name} is binary, or is not UTF-8 text.", "Save it as UTF-8 and try again.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Read a text file, or raise Invalid with the reason why it cannot be read."""
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.", "Check the path and try again.") from None


def read_text_if_present(path: Path) -> str:
    """Read a text file. A missing one counts as empty."""
    if not path.is_file():
        return ""
    return read_text(path)


def with_line_ends_of(old: bytes, text: str) -> bytes:
    """Encode `text` with the line ends that a file's `old` content uses."""
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    return text.encode()


def replace_bytes(path: Path, data: bytes) -> None:
    """Write, then rename, so that no exit leaves half a file. Links and permissions are kept."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch()
    if path.exists():
        draft.chmod(path.stat().st_mode)
    draft.write_bytes(data)
    draft.replace(path)


def bundled(folder: str) -> Path:
    """Return the folder `templates` or `plugin`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data" / folder
    if installed.is_dir():
        return installed
    return package.parent / folder


def replace_surrogates(value: str) -> str:
    """Make a string encodable. `os.fsdecode` gives a lone surrogate for each byte of a file name that is not UTF-8."""
    return re.sub(r"[\ud800-\udfff]", REPLACEMENT, value)
