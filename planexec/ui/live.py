"""Progress on stderr: each run's log and, on a terminal, its status line below that."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner

from planexec import events
from planexec.results import add_usd
from planexec.store.state import RunState
from planexec.ui.console import err, text
from planexec.ui.log import RunLog
from planexec.ui.status import status_line

_NAME_WIDTH = 18


class LiveView:
    """Watches one run, or a batch of `many`."""

    def __init__(self, *, many: bool = False) -> None:
        self.has_many_runs = many
        self._logs: dict[str, RunLog] = {}
        self._held_lines: list[str] | None = None
        self._live: Live | None = None

    def __enter__(self) -> Self:
        self._show_status()
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_status()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the status lines and hold the log back, while a prompt or an editor has the terminal."""
        self._hide_status()
        held_lines: list[str] = []
        self._held_lines = held_lines
        try:
            yield
        finally:
            self._held_lines = None
            with suppress(OSError):
                err.file.write("".join(held_lines))
                self._show_status()

    @property
    def usd_spent(self) -> float | None:
        """What the runs have cost so far, or None if a price is unknown."""
        return add_usd(*(log.state.result.usd for log in self._logs.values()))

    def watch(self, state: RunState, event: events.Event) -> None:
        if event.run not in self._logs:
            self._logs[event.run] = RunLog(state, in_batch=self.has_many_runs, is_first=not self._logs)
        log = self._logs[event.run]
        if self._held_lines is not None:
            with err.capture() as captured:
                log.write(event)
            self._held_lines.append(captured.get())
        elif not (self._live and isinstance(event, events.ToolUsed)):
            with suppress(OSError):  # a closed terminal must not stop the run from recording its end
                log.write(event)

    def _show_status(self) -> None:
        if err.is_terminal and not err.is_dumb_terminal:
            self._live = Live(console=err, get_renderable=self._render, transient=True, refresh_per_second=8)
            self._live.start()

    def _hide_status(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
        self._live = None

    def _render(self) -> Group:
        lines = []
        for log in list(self._logs.values()):  # rich draws from a thread of its own
            name = f"{log.state.folder.name[:_NAME_WIDTH]} " if self.has_many_runs else ""
            line = text(name, *status_line(log.state))
            line.truncate(err.width - 2, overflow="ellipsis")
            lines.append(Spinner("dots", line, style="cyan"))
        return Group(*lines)
