"""Reading keys and lines without blocking the event loop, so that a signal can end any prompt."""

import os
import shlex
import sys
import termios
import tty
from contextlib import suppress
from pathlib import Path

import anyio

from planexec.errors import RESUME, Status, Stop
from planexec.ui.console import err, say, text

_END_OF_INPUT = (b"", b"\x04")


async def _read() -> bytes:
    await anyio.wait_readable(sys.stdin.fileno())
    with suppress(OSError):
        if (data := os.read(sys.stdin.fileno(), 4096)) not in _END_OF_INPUT:
            return data
    raise Stop(Status.INTERRUPTED, "The input was closed.", RESUME)


async def choose(*labels: str) -> str:
    """One key: the first letter of a label. There is no default, so that a stray Enter approves nothing."""
    keys = [label[0] for label in labels]
    saved = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)  # which also discards whatever was typed ahead
        parts = (part for label in labels for part in ((f"[{label[0]}]", "bold cyan"), f"{label[1:]}  "))
        err.print(text(*parts), end="", soft_wrap=True)
        while (key := (await _read()).decode(errors="replace").strip().lower()) not in keys:
            pass
        err.print(key, end="")
        return key
    finally:
        with suppress(termios.error, OSError):
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved)
            err.print()


async def read_line(prompt: str) -> str:
    err.print(text((prompt, "bold")), end=" ", soft_wrap=True)
    line = b""
    while not line.endswith(b"\n"):
        line += await _read()
    return line.decode(errors="replace").strip()


async def edit(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    done = await anyio.run_process(
        f"{editor} {shlex.quote(str(path))}", stdin=sys.stdin, stdout=sys.stderr, stderr=None, check=False
    )
    if done.returncode:
        say(
            err,
            ("warning", "yellow"),
            f": {editor} exited with {done.returncode}. Set $EDITOR, or edit {path} yourself.",
        )
