"""The lines at the foot of a terminal, one a run, that are redrawn as the runs go on."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table

from planexec.cost.money import dollars
from planexec.ui.console import err, text
from planexec.ui.formats import duration, short_model, token_count
from planexec.ui.progress import RunProgress

_NAME_WIDTH = 18
_MODEL_WIDTH = 24


class StatusLines:
    def __init__(self, runs: Mapping[str, RunProgress], *, show_names: bool) -> None:
        self._runs = runs
        self._show_names = show_names
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    @property
    def is_shown(self) -> bool:
        return self._live is not None

    def show(self) -> None:
        """Start drawing, if stderr is a terminal that can redraw."""
        if err.is_terminal and not err.is_dumb_terminal:
            self._live = Live(console=err, get_renderable=self._render, transient=True, refresh_per_second=8)
            self._live.start()

    def hide(self) -> None:
        if self._live:
            with suppress(OSError):  # the terminal may be gone
                self._live.stop()
        self._live = None

    def _render(self) -> Table:
        grid = Table.grid(padding=(0, 1), expand=True)
        grid.add_column("spinner", no_wrap=True)
        grid.add_column("phase", no_wrap=True)
        grid.add_column("totals", no_wrap=True)
        grid.add_column("activity", no_wrap=True, overflow="ellipsis", ratio=1)
        # Rich draws from a thread of its own, while new runs may be added.
        for run in list(self._runs.values()):
            grid.add_row(*self._cells(run))
        return grid

    def _cells(self, run: RunProgress) -> list[RenderableType]:
        spinner: RenderableType = " " if run.ended else self._spinner
        name = ""
        if self._show_names:
            name = f"{run.name[:_NAME_WIDTH]} "
        phase = run.phase
        if run.steps and run.phase == "execute":
            phase += f" {len(run.steps_done)}/{len(run.steps)}"
        model = short_model(run.model)[-_MODEL_WIDTH:]
        if seconds := run.seconds_to_wait:
            phase = f"limit lifts in {timedelta(seconds=seconds)}"
            model = ""
        totals = f"{token_count(run.tokens)} tok {dollars(run.usd)} {duration(run.seconds)}"
        activity = run.activity
        if batch := run.batch:
            activity = f"waiting for a batch, {duration(max(0.0, time.time() - batch.at))} so far"
        return [spinner, text(name, (phase, "bold"), f" {model}"), text((totals, "dim")), text(activity)]
