"""Progress on stderr: each run's log and, on a terminal, the footer below that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import TYPE_CHECKING

import anyio

from planexec import events
from planexec.errors import Stop, unwrapping_groups
from planexec.results import add_usd
from planexec.store.state import RunState
from planexec.ui.console import err, say
from planexec.ui.log import RunLog

if TYPE_CHECKING:
    from planexec.ui.footer import Footer


class LiveView:
    """Watches one run, or a batch of `many`."""

    def __init__(self, *, many: bool = False) -> None:
        self.has_many_runs = many
        self._runs: list[RunState] = []
        self._logs: dict[str, RunLog] = {}
        self._held_lines: list[str] | None = None
        self._footer: Footer | None = None
        self._showing_footer: anyio.CancelScope | None = None
        self._terminal = anyio.Lock()

    @asynccontextmanager
    async def shown(self, *, takes_input: bool) -> AsyncIterator[None]:
        """Keep the footer on the screen, if stderr is a terminal that can redraw."""
        if not err.is_terminal or err.is_dumb_terminal:
            yield
            return
        from planexec.ui.footer import Footer

        self._footer = Footer(self._runs, shows_names=self.has_many_runs, takes_input=takes_input)
        with closing(self._footer), unwrapping_groups():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_showing, self._footer)
                yield
                tasks.cancel_scope.cancel()
        if self._footer.draft:
            say(err, ("Not sent, since the run has ended: ", "yellow"), self._footer.draft)

    @asynccontextmanager
    async def paused(self, *, at_once: bool = False) -> AsyncIterator[None]:
        """Clear the footer and hold the log back, while one question or an editor has the terminal."""
        if self._footer and not at_once:
            await self._footer.let_typing_end()
        if self._showing_footer:
            self._showing_footer.cancel()
        async with self._terminal:
            self._held_lines = []
            try:
                yield
            finally:
                lines = "".join(self._held_lines)
                self._held_lines = None
                self._print(lines)

    @property
    def usd_spent(self) -> float | None:
        """What the runs have cost so far, or None if a price is unknown."""
        return add_usd(*(run.result.usd for run in self._runs))

    def watch(self, state: RunState, event: events.Event) -> None:
        if event.run not in self._logs:
            self._logs[event.run] = RunLog(state, in_batch=self.has_many_runs, is_first=not self._runs)
            self._runs.append(state)
        with suppress(OSError):
            with err.capture() as captured:
                self._logs[event.run].write(event)
            self._print(captured.get())

    def _print(self, lines: str) -> None:
        if self._held_lines is not None:
            self._held_lines.append(lines)
            return
        with suppress(OSError):  # a closed terminal must not stop the run from recording its end
            if self._footer and lines:
                self._footer.print_above(lines)
            else:
                err.file.write(lines)

    async def _keep_showing(self, footer: "Footer") -> None:
        with suppress(Stop):  # the terminal is gone
            while True:
                with anyio.CancelScope() as self._showing_footer:
                    async with self._terminal:
                        await footer.show()
