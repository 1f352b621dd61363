"""Progress on stderr: a log of what matters and, on a terminal, a live line for each run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table

from planexec import events as e
from planexec.cost.money import dollars, switch_quote
from planexec.results import add_usd
from planexec.ui import console as ui
from planexec.ui.console import err
from planexec.ui.quote import show_quote
from planexec.ui.receipt import verdict


@dataclass
class _Row:
    name: str
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    phase: str = "waiting"
    model: str = ""
    activity: str = ""
    tokens: int = 0
    usd: float | None = 0.0
    steps: tuple[str, ...] = ()
    done: set[int] = field(default_factory=set)
    started: e.Started | None = None
    has_planner: bool = False
    was_asked: bool = False


class LiveView:
    def __init__(self, *, many: bool = False) -> None:
        self._many = many
        self._rows: dict[str, _Row] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if err.is_terminal and not err.is_dumb_terminal:
            self._live = Live(console=err, get_renderable=self._render, transient=True, refresh_per_second=8)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
        self._live = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            with suppress(OSError):
                self.__enter__()

    def __call__(self, event: e.Event) -> None:
        row = self._rows.get(event.run) or self._rows.setdefault(event.run, _Row(event.run[16:]))
        with suppress(OSError):  # a closed terminal must not stop the run from recording its end
            self._log(event, row)
        _track(event, row)

    def _say(self, row: _Row, *parts: str | tuple[str, str]) -> None:
        ui.say(err, (f"[{row.name}] " if self._many else "", "dim"), *parts)

    def _log(self, event: e.Event, row: _Row) -> None:
        match event:
            case e.Ready() if not row.was_asked and row is next(iter(self._rows.values())):
                self._introduce(event, row.started)
            case e.PhaseBegan(phase, str(model)) if (phase, model) != (row.phase, row.model):
                self._say(row, (f"● {phase}", "bold cyan"), f" on {model}")
            case e.ToolUsed(tool, detail, subagent) if not self._live and row.phase != "verify":
                self._say(row, "    " if subagent else "  ", f"{tool} {ui.one_line(detail)}".rstrip())
            case e.PlanSaved(path) if row.has_planner:
                self._say(row, f"  Saved {path}")
            case e.Linted(findings) if row.started and (row.started.approved or row.started.kind == "handoff"):
                for found in findings:  # otherwise they come with the plan, or with the result
                    self._say(row, (f"  {found.level}: ", "yellow"), found.message)
            case e.Quoted(quote) if row.has_planner and row.was_asked:
                self._say(row, f"Route: {quote.route} ({quote.reason}).")
            case e.Quoted(quote) if row.has_planner:
                show_quote(err, quote)
            case e.SwitchQuoted():
                self._say(
                    row, switch_quote(event.target, event.context_tokens, event.cache_warm, event.usd, event.guessed)
                )
            case e.WorktreeMade(workdir) if not self._many:
                self._say(row, ("Folder   ", "dim"), workdir)
            case e.Asked(questions) if questions and row.phase == "check":
                self._say(row, f"  The reader has {ui.plural(len(questions), 'question')}")
            case e.Noted(found):
                self._say(row, (f"  {found.level}: ", "dim" if found.level == "info" else "yellow"), found.message)
            case e.Denied(call, reason):
                self._say(row, ("  Denied ", "yellow"), f"{ui.one_line(call)}: {reason}")
            case e.Waiting(cause, seconds):
                self._say(row, ("  API: ", "yellow"), f"{cause}; trying again in {ui.duration(seconds)}")
            case e.StepDone(number) if number <= len(row.steps):
                self._say(
                    row,
                    ("  ✓ ", "green"),
                    row.steps[number - 1],
                    (f" ({len(row.done | {number})}/{len(row.steps)})", "dim"),
                )
            case e.Checked(check, _, baseline):
                style = "dim" if baseline else "green" if check.passed else "red"
                self._say(row, (f"  {'Before' if baseline else 'Check'}: {check.command}: {verdict(check)}", style))
            case e.Judged(attempt):
                for problem in attempt.problems:
                    self._say(row, ("  Not done: ", "yellow"), problem.partition("\n")[0])
            case e.Ended(result) if self._many:
                self._say(row, ui.status(result.status))

    def _introduce(self, ready: e.Ready, started: e.Started | None) -> None:
        roles: dict[str, list[str]] = {}
        for role, model in ready.cast.roles:
            if role != "scout" or model != ready.cast.executor:
                roles.setdefault(role, []).append(ui.short(str(model)))
        if not self._many:
            ui.say(
                err, ("Models   ", "dim"), ", ".join(f"{role} {' then '.join(names)}" for role, names in roles.items())
            )
        if started and started.kind in ("run", "handoff"):
            checks = "; ".join(started.settings.verify) or "none configured: the plan's own if approved, or else none"
            ui.say(err, ("Checks   ", "dim"), checks)
        ui.say(err, ("Paid by  ", "dim"), ready.payer)

    def _render(self) -> Table:
        grid = Table.grid(padding=(0, 1), expand=True)
        for _ in range(3):
            grid.add_column(no_wrap=True)
        grid.add_column(no_wrap=True, overflow="ellipsis", ratio=1)
        for row in list(self._rows.values()):
            steps = f" {len(row.done)}/{len(row.steps)}" if row.steps and row.phase == "execute" else ""
            elapsed = ui.duration((row.ended or time.monotonic()) - row.began)
            name = f"{row.name[:18]} " if self._many else ""
            grid.add_row(
                " " if row.ended else self._spinner,
                ui.text(name, (row.phase + steps, "bold"), f" {ui.short(row.model)[-24:]}"),
                ui.text((f"{ui.count(row.tokens)} tok {dollars(row.usd)} {elapsed}", "dim")),
                ui.text(row.activity),
            )
        return grid


def _track(event: e.Event, row: _Row) -> None:
    match event:
        case e.Started():
            row.started = event
        case e.Resumed():
            row.usd = event.usd
        case e.Ready(cast):
            row.has_planner = cast.planner is not None
        case e.PhaseBegan(phase, model):
            row.phase, row.model, row.activity = phase, model or "", ""
            row.was_asked |= phase == "approve"
        case e.Spent():
            row.tokens += event.tokens.prompt + event.tokens.output
            row.usd = add_usd(row.usd, event.usd)
        case e.ToolUsed(tool, detail, subagent):
            row.activity = f"{'↳ ' if subagent else ''}{tool.rpartition('__')[2]} {ui.one_line(detail)}"
        case e.Linted(_, steps, ticked):
            row.steps, row.done = steps, set(ticked)
        case e.StepDone(number):
            row.done.add(number)
        case e.Ended(result):
            row.phase, row.model, row.activity, row.ended = result.status, "", "", time.monotonic()
