"""Reading and writing the files that people keep."""

import os
from pathlib import Path

from planexec.errors import Invalid

MAX_BYTES = 2_000_000


def decode(data: bytes, name: str) -> str:
    """UTF-8 text, without its byte-order mark and with plain line ends."""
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
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.", "Check the path and try again.") from None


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
    """`templates` or `hooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder
