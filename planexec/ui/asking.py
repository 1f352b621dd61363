"""Asking for a key or some text, and lending the terminal to an editor or a pager. A signal can end any of them."""

import os
import shlex
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path
from typing import Any

import anyio
from prompt_toolkit import PromptSession
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output.vt100 import Vt100_Output

from planexec.errors import RESUME, Status, Stop
from planexec.ui.console import err, out, text
from planexec.ui.wording import show_warning

_QUIET_SECONDS = 0.4
_LESS_OPTIONS = "FRX"  # as git sets them: quit if it fits the screen, show colours, and leave the text there
_CANNOT_RUN = (126, 127)

_last_typed_at = 0.0
"""When a key was last pressed that chose nothing."""


def note_typing(*_: object) -> None:
    global _last_typed_at
    _last_typed_at = time.monotonic()


def new_prompt(keys: KeyBindings, source: Input | None = None, **options: Any) -> PromptSession[str]:
    """Return a prompt on stderr, at which Ctrl-C is the signal that it is anywhere else."""

    @keys.add("c-c")
    def interrupt(_event: KeyPressEvent) -> None:
        signal.raise_signal(signal.SIGINT)

    output = Vt100_Output.from_pty(sys.stderr, term=os.environ.get("TERM"))
    output.enable_cpr = False  # not every terminal says where its cursor is
    source = source or create_input(sys.stdin)
    return PromptSession(input=source, output=output, key_bindings=keys, enable_suspend=True, **options)


def keys_for_text() -> KeyBindings:
    """Return the bindings under which Enter ends the text, unless it comes in the middle of a paste."""
    keys = KeyBindings()

    @keys.add("enter")
    def accept(event: KeyPressEvent) -> None:
        if event.key_processor.input_queue:
            event.current_buffer.newline(copy_margin=False)
        else:
            event.current_buffer.validate_and_handle()

    return keys


async def answer_to(prompt: PromptSession[str], **options: Any) -> str:
    try:
        return await prompt.prompt_async(handle_sigint=False, set_exception_handler=False, **options)
    except (EOFError, OSError, termios.error):
        raise Stop(Status.INTERRUPTED, "The input was closed.", RESUME) from None


async def ask_for_text(question: str) -> str:
    """Return what is typed or pasted, which may be many lines."""
    message = [("bold", f"{text(question).plain} ")]
    prompt = new_prompt(keys_for_text(), message=message, multiline=True, prompt_continuation="  ")
    return (await answer_to(prompt)).strip()


async def choose(*labels: str) -> str:
    """Wait for the first letter of a label, and return it. There is no default: a stray Enter approves nothing."""
    letters = [label[0] for label in labels]
    keys = KeyBindings()

    @keys.add("<any>")
    @keys.add("enter")
    @keys.add("<bracketed-paste>")
    def take(event: KeyPressEvent) -> None:
        # The rest of a word that was meant for something else must choose nothing.
        is_alone = not event.key_processor.input_queue and time.monotonic() - _last_typed_at > _QUIET_SECONDS
        if is_alone and event.data.lower() in letters:
            event.current_buffer.insert_text(event.data.lower())
            event.current_buffer.validate_and_handle()
        else:
            note_typing()

    menu = []
    for label in labels:
        menu += [("bold ansicyan", f"[{label[0]}]"), ("", f"{text(label[1:]).plain}  ")]
    prompt = new_prompt(keys, message=menu)
    clear_typeahead(prompt.input)
    return await answer_to(prompt, pre_run=lambda: termios.tcflush(sys.stdin, termios.TCIFLUSH))


async def edit(path: Path) -> None:
    """Open a file in the user's editor, and wait until it is closed."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    command = f"{editor} {shlex.quote(str(path))}"
    done = await anyio.run_process(command, stdin=sys.stdin, stdout=sys.stderr, stderr=None, check=False)
    if done.returncode:
        show_warning(err, f"{editor} exited with {done.returncode}. Set $EDITOR, or edit {path} yourself.")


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
