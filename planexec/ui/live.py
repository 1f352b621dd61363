"""Progress on stderr: a log of what matters and, on a terminal, a status line for each run."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Self

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table

from planexec import events
from planexec.cost.money import dollars, switch_quote
from planexec.results import Models, Quote, add_usd, describe_sandbox
from planexec.spelling import list_some
from planexec.ui.console import Part, err, say, text
from planexec.ui.progress import RunProgress
from planexec.ui.quote import describe_route, show_quote
from planexec.ui.wording import (
    check_outcome,
    describe_obstacle,
    describe_tool_use,
    duration,
    first_line,
    one_line,
    plural,
    short_model,
    step_title,
    styled_status,
    token_count,
)

_NO_CHECKS = "none configured: the plan's own, if it has any"

_NAME_WIDTH = 18
_MODEL_WIDTH = 24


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


class EventLog:
    """Logs one run's events. It must see each event before `run` has been updated with it."""

    def __init__(self, run: RunProgress, *, in_batch: bool) -> None:
        self._run = run
        self._in_batch = in_batch

    def write(self, event: events.Event) -> None:
        run = self._run
        match event:
            case events.Ready() if run.is_first and not run.reached_approval:
                self._introduce(event)
            case events.SandboxChosen() if run.is_first:
                say(err, ("Sandbox  ", "dim"), describe_sandbox(event.mechanism, event.note))
            case events.PhaseBegan():
                self._log_phase(event)
            case events.ToolUsed() if run.phase != "verify":
                self._log_tool(event)
            case events.PlanSaved() if run.has_planner:
                self._say(f"  Saved {event.path}")
            case events.Linted():
                self._log_lint(event)
            case events.Quoted() if run.has_planner:
                self._log_quote(event.quote)
            case events.SwitchQuoted():
                self._say(switch_quote(event.target, event.context_tokens, event.cache_warm, event.usd, event.guessed))
            case events.WorktreeMade() if not self._in_batch:
                self._say(("Folder   ", "dim"), event.workdir)
            case events.Asked() if event.questions and run.phase == "check":
                self._say(f"  The reader has {plural(len(event.questions), 'question')}")
            case events.Noted(finding):
                style = "dim" if finding.level == "info" else "yellow"
                self._say((f"  {finding.level}: ", style), finding.message)
            case events.Denied():
                self._say(("  Denied ", "yellow"), f"{one_line(event.call)}: {event.reason}")
            case events.Obstructed():
                self._say(("  Blocked ", "yellow"), describe_obstacle(event.obstacle))
            case events.Waiting():
                self._say(("  API: ", "yellow"), f"{event.cause}; trying again in {duration(event.seconds)}")
            case events.BatchAccepted(is_awaited=True):
                self._say((f"  Waiting for the batch {event.batch}", "dim"))
            case events.WaitingForLimit(until):
                self._log_limit(until)
            case events.Checked():
                self._log_check(event)
            case events.Ended() if self._in_batch:
                self._say(styled_status(event.result.status))
            case _:
                self._write_step_event(event)

    def _write_step_event(self, event: events.Event) -> None:
        match event:
            case events.StepBegan(number) if number != self._run.step and number in self._run.steps:
                self._say(("▸ ", "bold"), step_title(number, self._run.steps[number]), (f" (step {number})", "dim"))
            case events.StepDone(number) if number in self._run.steps:
                self._log_step(number)
            case events.Assessed():
                for problem in event.verdict.problems:
                    self._say(("  Not done: ", "yellow"), first_line(str(problem)))
            case events.EvidenceAsked():
                self._say(("  Sent back: ", "yellow"), str(event.problem))
            case events.Weighed(evidence) if evidence:
                self._say((f"  Without the change: {evidence.command}: {check_outcome(evidence)}", "dim"))
            case events.Restarted():
                self._say(f"  Starting {_name_steps(event.steps)} afresh")
            case events.Escalated():
                self._say(f"  Giving {_name_steps(event.steps)} to {event.model}")
            case events.Edited(cause="rollback") if event.copies:
                removed = list_some([change.path for change in event.changes])
                self._say((f"  Took back {removed}; copies are in {event.copies}", "dim"))
            case events.SessionEnded():
                self._say((f"  A fresh session is cheaper than one of {event.tokens:,} tokens", "dim"))
            case events.Advised(by="planner"):
                self._say(f"  The planner says that the plan stands: {one_line(event.text)}")

    def _say(self, *parts: Part) -> None:
        if self._in_batch:
            say(err, (f"[{self._run.name}] ", "dim"), *parts)
        else:
            say(err, *parts)

    def _introduce(self, ready: events.Ready) -> None:
        """Print the models, the checks and who pays."""
        if not self._in_batch:
            say(err, ("Models   ", "dim"), _describe_models(ready.cast))
        started = self._run.started
        if started and started.kind in ("run", "handoff"):
            checks = "; ".join(started.settings.verify)
            say(err, ("Checks   ", "dim"), checks or _NO_CHECKS)
        say(err, ("Paid by  ", "dim"), ready.payer)

    def _log_phase(self, event: events.PhaseBegan) -> None:
        if event.model is not None and (event.phase, event.model) != self._run.announced:
            self._say((f"● {event.phase}", "bold cyan"), f" on {event.model}")

    def _log_tool(self, event: events.ToolUsed) -> None:
        indent = "    " if event.subagent else "  "
        self._say(indent, describe_tool_use(event.tool, event.detail))

    def _log_limit(self, until: float) -> None:
        end = time.localtime(until)
        is_today = end[:3] == time.localtime()[:3]
        clock = time.strftime("%H:%M" if is_today else "%a %d %b %H:%M", end)
        self._say(("  Limit reached: ", "yellow"), f"waiting until {clock}, and spending nothing")

    def _log_lint(self, event: events.Linted) -> None:
        started = self._run.started
        # In any other run the findings come with the plan at approval, or with the result.
        if started and (started.approved or started.kind == "handoff"):
            for finding in event.findings:
                self._say((f"  {finding.level}: ", "yellow"), finding.message)

    def _log_quote(self, quote: Quote) -> None:
        if self._run.reached_approval:  # the whole table was shown there
            self._say(describe_route(quote))
        else:
            show_quote(err, quote)

    def _log_step(self, number: int) -> None:
        steps = self._run.steps
        done = self._run.steps_done | {number}
        self._say(("  ✓ ", "green"), step_title(number, steps[number]), (f" ({len(done)}/{len(steps)})", "dim"))

    def _log_check(self, event: events.Checked) -> None:
        check = event.check
        outcome = f"{check.command}: {check_outcome(check)}"
        if event.baseline:
            self._say((f"  Before any change: {outcome}", "dim"))
        else:
            style = "green" if check.passed else "red"
            self._say((f"  Check: {outcome}", style))


def _name_steps(steps: tuple[int | None, ...]) -> str:
    if None in steps:
        return "the final checks' failure"
    numbers = ", ".join(map(str, steps))
    return f"step {numbers}" if len(steps) == 1 else f"steps {numbers}"


def _describe_models(models: Models) -> str:
    """List the models by role: `plan opus-5-6, exec haiku-5-5, escalate sonnet-5-6 then opus-5-6`."""
    names_by_role: dict[str, list[str]] = {}
    for role, model in models.roles:
        if role == "scout" and model == models.executor:
            continue
        names_by_role.setdefault(role, []).append(short_model(str(model)))
    return ", ".join(f"{role} {' then '.join(names)}" for role, names in names_by_role.items())


class StatusLines:
    """The lines at the foot of a terminal, one a run, that are redrawn as the runs go on."""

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
