"""Reading keys and lines without blocking the event loop, so that a signal can end any prompt, and paging."""

import os
import shlex
import signal
import subprocess
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio

from planexec.errors import RESUME, Status, Stop
from planexec.ui.console import err, out, text
from planexec.ui.wording import show_warning

_CTRL_D = b"\x04"
_QUIET_SECONDS = 0.4

_LESS_OPTIONS = "FRX"  # as git sets them: quit if it fits the screen, show colours, and leave the text there
_CANNOT_RUN = (126, 127)


async def choose(*labels: str) -> str:
    """Wait for the first letter of a label, and return it. There is no default: a stray Enter approves nothing."""
    keys = [label[0] for label in labels]
    with _reading_keys():
        _show_choices(labels)
        try:
            key = await _read_key()
            while key not in keys:
                key = await _read_key()
            err.print(key, end="")
            return key
        finally:
            with suppress(OSError):
                err.print()


async def wait_until_quiet() -> None:
    """Discard keys until the typing stops, so that the rest of a word meant for the shell chooses nothing."""
    with _reading_keys():
        while True:
            with anyio.move_on_after(_QUIET_SECONDS) as pause:
                await _read()
            if pause.cancelled_caught:
                return


@contextmanager
def _reading_keys() -> Iterator[None]:
    """Have the terminal pass on each key at once, unechoed."""
    saved_mode = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)  # which also discards whatever was typed ahead
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, saved_mode)


async def read_line(prompt: str) -> str:
    err.print(text((prompt, "bold")), end=" ", soft_wrap=True)
    line = b""
    while not line.endswith(b"\n"):
        line += await _read()
    return line.decode(errors="replace").strip()


async def edit(path: Path) -> None:
    """Open a file in the user's editor, and wait until it is closed."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    command = f"{editor} {shlex.quote(str(path))}"
    done = await anyio.run_process(command, stdin=sys.stdin, stdout=sys.stderr, stderr=None, check=False)
    if done.returncode:
        show_warning(err, f"{editor} exited with {done.returncode}. Set $EDITOR, or edit {path} yourself.")


def _show_choices(labels: tuple[str, ...]) -> None:
    menu = text()
    for label in labels:
        key = (f"[{label[0]}]", "bold cyan")
        menu += text(key, f"{label[1:]}  ")
    err.print(menu, end="", soft_wrap=True)


async def _read_key() -> str:
    typed = await _read()
    return typed.decode(errors="replace").strip().lower()


async def _read() -> bytes:
    await anyio.wait_readable(sys.stdin.fileno())
    try:
        typed = os.read(sys.stdin.fileno(), 4096)
    except OSError:  # the terminal is gone
        typed = b""
    if not typed or typed == _CTRL_D:
        raise Stop(Status.INTERRUPTED, "The input was closed.", RESUME)
    return typed


def show_in_pager(rendered: str) -> None:
    """Show text that is ready for the terminal in the user's pager, and wait until that is closed."""
    pager = os.environ.get("PAGER") or "less"
    environment = {"LESS": _LESS_OPTIONS, **os.environ}
    # Ctrl-C is the pager's to handle. To kill it would leave the terminal in its mode.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        done = subprocess.run(pager, shell=True, input=rendered.encode(), env=environment)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if done.returncode in _CANNOT_RUN:
        out.file.write(rendered)
        show_warning(err, f"{pager} could not be run. Set $PAGER to see a screen at a time.")
