"""The foot of the terminal while runs go on: a status line for each, and a line on which to steer one."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack

import anyio
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.key_binding import KeyPressEvent

from planexec.store import inbox
from planexec.store.state import RunState
from planexec.ui.asking import answer_to, keys_for_text, new_prompt, note_typing
from planexec.ui.console import err, text
from planexec.ui.status import status_line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.125
_ESCAPE_SECONDS = 0.05
"""How long the rest of a key's sequence is waited for, before the key counts as Esc."""
_NAME_WIDTH = 18
_HINT = "Type to tell the model something. Esc interrupts it."


class Footer:
    def __init__(self, runs: Sequence[RunState], *, shows_names: bool, takes_input: bool) -> None:
        """`runs` grows as they start. Without `takes_input`, the keyboard is left alone."""
        self._runs = runs
        self._shows_names = shows_names
        self._takes_input = takes_input
        self._is_holding_up_a_question = False
        self._resources = ExitStack()

        keys = keys_for_text()
        keys.add("escape", eager=True)(self._pause_run)
        keys.add("c-d")(note_typing)  # the run needs no input, so this does not end it
        self._prompt = new_prompt(
            keys,
            None if takes_input else self._resources.enter_context(create_pipe_input()),
            message=self._render,
            placeholder=[("ansibrightblack", _HINT)] if takes_input else None,
            multiline=True,
            prompt_continuation="  ",
            refresh_interval=_FRAME_SECONDS,
            erase_when_done=True,
        )
        self._prompt.app.ttimeoutlen = _ESCAPE_SECONDS
        self._prompt.default_buffer.on_text_changed += note_typing

    @property
    def draft(self) -> str:
        """What has been typed and not sent."""
        return self._prompt.default_buffer.text.strip()

    async def show(self) -> None:
        """Stay on the screen until cancelled, and pass on each message that is typed."""
        while True:
            message = await answer_to(self._prompt, default=self.draft)
            if message.strip() and self._runs:
                inbox.post(self._runs[0].folder, inbox.Order("tell", message.strip()))
            if self._runs:
                self._prompt.default_buffer.reset()

    def print_above(self, lines: str) -> None:
        if self._prompt.app.is_running:
            self._prompt.app.renderer.erase()
            self._prompt.app.invalidate()
        sys.stderr.write(lines)
        sys.stderr.flush()

    async def let_typing_end(self) -> None:
        """Wait for a message to be sent or cleared, so that its last letters do not answer a question."""
        self._is_holding_up_a_question = True
        while self.draft and self._prompt.app.is_running:
            await anyio.sleep(_FRAME_SECONDS)
        self._is_holding_up_a_question = False

    def close(self) -> None:
        self._resources.close()

    def _pause_run(self, _event: KeyPressEvent) -> None:
        if self._runs:
            inbox.post(self._runs[0].folder, inbox.Order("pause"))

    def _render(self) -> StyleAndTextTuples:
        frame = _SPINNER[int(time.monotonic() / _FRAME_SECONDS) % len(_SPINNER)]
        lines = [self._status_of(run, frame) for run in self._runs]
        if self._is_holding_up_a_question:
            lines.append("A question is waiting. Send or clear your message first.")
        if self._takes_input:
            lines.append("> ")
        return [("", "\n".join(lines))]

    def _status_of(self, run: RunState, frame: str) -> str:
        name = f"{run.folder.name[:_NAME_WIDTH]} " if self._shows_names else ""
        line = text("  " if run.setup.ended else f"{frame} ", name, status_line(run))
        line.truncate(err.width - 1, overflow="ellipsis")
        return line.plain
