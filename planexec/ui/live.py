"""Progress on stderr: a log of what matters and, on a terminal, a status line for each run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from planexec import events
from planexec.results import add_usd
from planexec.ui.event_log import EventLog
from planexec.ui.progress import RunProgress
from planexec.ui.status_line import StatusLines


class LiveView:
    """An `on_event` callback, for one run or for a batch of `many`."""

    def __init__(self, *, many: bool = False) -> None:
        self.has_many_runs = many
        self._runs: dict[str, RunProgress] = {}
        self._status_lines = StatusLines(self._runs, show_names=many)
        self._held_events: list[events.Event] | None = None

    def __enter__(self) -> Self:
        self._status_lines.show()
        return self

    def __exit__(self, *_: object) -> None:
        self._status_lines.hide()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the status lines and hold the log back, while a prompt or an editor has the terminal."""
        self._status_lines.hide()
        held_events: list[events.Event] = []
        self._held_events = held_events
        try:
            yield
        finally:
            self._held_events = None
            with suppress(OSError):
                self._status_lines.show()
            for event in held_events:
                self._show(event)

    @property
    def usd_spent(self) -> float | None:
        """What the runs have cost so far, or None if a price is unknown."""
        total: float | None = 0.0
        for run in self._runs.values():
            total = add_usd(total, run.usd)
        return total

    def __call__(self, event: events.Event) -> None:
        if self._held_events is None:
            self._show(event)
        else:
            self._held_events.append(event)

    def _show(self, event: events.Event) -> None:
        if event.run not in self._runs:
            self._runs[event.run] = RunProgress(event.run, is_first=not self._runs)
        run = self._runs[event.run]

        is_on_status_line = isinstance(event, events.ToolUsed) and self._status_lines.is_shown
        if not is_on_status_line:
            with suppress(OSError):  # a closed terminal must not stop the run from recording its end
                EventLog(run, in_batch=self.has_many_runs).write(event)
        run.apply(event)
