"""The log of a run: a line on stderr for each event that matters."""

import os
import time

from planexec import events
from planexec.config.credentials import OWN_KEY
from planexec.config.schema import Settings
from planexec.cost.money import switch_quote
from planexec.results import Models, Quote, describe_sandbox
from planexec.spelling import list_some
from planexec.store.state import RunState
from planexec.ui.console import Part, err, say, text
from planexec.ui.quote import describe_cost, describe_route, show_quote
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
)
from planexec.work import CheckFailed
from planexec.workspace.blobs import Blobs
from planexec.workspace.diff import count_lines

_NO_CHECKS = "none configured: the plan's own, if it has any"
_MOST_LINES_OF_A_FAILURE = 4
_MOST_FILES_A_CALL = 10
_ONLY_ON_THE_STATUS_LINE = (
    *("Read", "Glob", "Grep", "ToolSearch"),
    # What these do has a line of its own.
    *("Edit", "Write", "NotebookEdit", "ExitPlanMode", "AskUserQuestion"),
    *("mcp__planexec__report", "mcp__planexec__verdict"),
)


class RunLog:
    def __init__(self, state: RunState, *, in_batch: bool, is_first: bool) -> None:
        """Only the first run of a batch says what they all have in common."""
        self.state = state
        self._in_batch = in_batch
        self._is_first = is_first
        self._has_shown_plan = False
        self._is_introduced = False
        self._last_phase: events.PhaseBegan | None = None
        self._last_step: int | None = None

    def write(self, event: events.Event) -> None:
        """Log an event that the state has just taken in."""
        phase = self.state.activity.phase
        match event:
            case events.Ready() if self._is_first and not self._is_introduced:
                self._introduce(event)
            case events.SandboxChosen() if self._is_first and not self._is_introduced:
                self._is_introduced = True
                say(err, ("Sandbox  ", "dim"), describe_sandbox(event.mechanism, event.note))
            case events.PhaseBegan():
                self._log_phase(event)
            case events.ToolUsed() if phase != "verify":
                self._log_tool(event)
            case events.Said() if err.is_terminal:
                self._say_in_a_line(("  │ ", "dim"), (one_line(event.text), "italic"))
            case events.Edited(cause="edit" | "command") if err.is_terminal:
                self._log_edit(event)
            case events.Told():
                self._say(("You: ", "bold"), event.text)
            case events.PlanSaved() if self.state.result.planner:
                self._say(f"  Saved {event.path}")
            case events.Linted():
                self._log_lint(event)
            case events.Quoted() if self.state.result.planner and not self.state.setup.is_planless:
                self._log_quote(event.quote)
            case events.SwitchQuoted():
                self._say(switch_quote(event.target, event.context_tokens, event.cache_warm, event.usd, event.guessed))
            case events.WorktreeMade() if not self._in_batch:
                self._say(("Folder   ", "dim"), event.workdir)
            case events.Asked() if event.questions and phase == "check":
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
        progress = self.state.progress
        match event:
            case events.Scoped():
                self._last_step = None
            case events.StepBegan(number) if number != self._last_step:
                self._last_step = number
                self._say(("▸ ", "bold"), self._title(number), (f" (step {number})", "dim"))
            case events.LeftToPerson():
                self._say(("  For you: ", "yellow"), one_line(event.note) or self._title(event.step))
            case events.StepDone(number) if number in self.state.result.steps_done:
                count = f" ({len(progress.done_steps)}/{len(progress.steps_to_do)})"
                self._say(("  ✓ ", "green"), self._title(number), (count, "dim"))
            case events.Assessed():
                for problem in event.verdict.problems:
                    is_shown_above = isinstance(problem, CheckFailed) and err.is_terminal
                    cause = "a check failed." if is_shown_above else first_line(str(problem))
                    self._say(("  Not done: ", "yellow"), cause)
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
            say(err, (f"[{self.state.folder.name}] ", "dim"), *parts)
        else:
            say(err, *parts)

    def _say_in_a_line(self, *parts: Part) -> None:
        name = f"[{self.state.folder.name}] " if self._in_batch else ""
        err.print(text((name, "dim"), *parts), no_wrap=True, overflow="ellipsis")

    def _log_tool(self, use: events.ToolUsed) -> None:
        indent = "    " if use.subagent else "  "
        if not err.is_terminal:
            self._say(indent, describe_tool_use(use.tool, use.detail))
        elif use.tool == "Bash":
            self._say_in_a_line((f"{indent}$ ", "dim"), one_line(use.detail))
        elif use.tool not in _ONLY_ON_THE_STATUS_LINE:
            self._say_in_a_line(indent, describe_tool_use(use.tool, use.detail))

    def _log_edit(self, edited: events.Edited) -> None:
        """Print each file that a call has changed, with its lines and whether the plan lists it."""
        setup = self.state.setup
        changes = [change for change in (*edited.changes, *edited.unclaimed) if change.path not in edited.ignored]
        shown = changes[:_MOST_FILES_A_CALL]
        counts = count_lines(Blobs.of_run(setup.project, self.state.folder), shown)
        for change in shown:
            remark = ""
            if change in edited.unclaimed:
                remark = ", unclaimed"
            elif change.path in edited.unplanned and not setup.is_planless:
                remark = ", not in the plan"
            self._say(("  ✎ ", "cyan"), f"{change.path} {counts.get(change.path, '')}", (remark, "yellow"))
        if len(changes) > len(shown):
            self._say(("  ✎ ", "cyan"), f"and {len(changes) - len(shown)} more")

    def _title(self, number: int) -> str:
        step = self.state.progress.step(number)
        return step_title(number, step.title if step else "")

    def _introduce(self, ready: events.Ready) -> None:
        """Print the models, the checks and who pays."""
        if not self._in_batch:
            say(err, ("Models   ", "dim"), _describe_models(ready.cast))
        if self.state.setup.executes:
            checks = "; ".join(self.state.setup.settings.verify)
            say(err, ("Checks   ", "dim"), checks or _NO_CHECKS)
        say(err, ("Paid by  ", "dim"), describe_payers(ready.payer, ready.cast, self.state.setup.settings))

    def _log_phase(self, began: events.PhaseBegan) -> None:
        """Announce each change of phase or model. The checks between two steps do not count as one."""
        if began.phase == "approve":
            self._has_shown_plan = True
        if began.model is None:
            return
        last = self._last_phase
        self._last_phase = began
        if last is None or (last.phase, last.model) != (began.phase, began.model):
            self._say((f"● {began.phase}", "bold cyan"), f" on {began.model}")

    def _log_limit(self, until: float) -> None:
        end = time.localtime(until)
        is_today = end[:3] == time.localtime()[:3]
        clock = time.strftime("%H:%M" if is_today else "%a %d %b %H:%M", end)
        self._say(("  Limit reached: ", "yellow"), f"waiting until {clock}, and spending nothing")

    def _log_lint(self, linted: events.Linted) -> None:
        started = self.state.setup.started
        # In any other run the findings come with the plan at approval, or with the result.
        if started.approved or started.kind == "handoff":
            for finding in linted.findings:
                self._say((f"  {finding.level}: ", "yellow"), finding.message)

    def _log_quote(self, quote: Quote) -> None:
        if self._has_shown_plan:  # and the cost with it
            self._say(describe_route(quote))
        elif err.is_terminal:
            self._say(describe_cost(quote))
        else:
            show_quote(err, quote)

    def _log_check(self, checked: events.Checked) -> None:
        check = checked.check
        outcome = f"{check.command}: {check_outcome(check)}"
        if checked.baseline:
            self._say((f"  Before any change: {outcome}", "dim"))
        else:
            style = "green" if check.passed else "red"
            self._say((f"  Check: {outcome}", style))
            if err.is_terminal and not check.passed:
                for line in checked.failures[-_MOST_LINES_OF_A_FAILURE:]:
                    self._say_in_a_line((f"    {line}", "dim"))


def describe_payers(payer: str, models: Models, settings: Settings) -> str:
    """Say who pays, and where each model goes that has an endpoint of its own."""
    if payer == "API key" and os.environ.get(OWN_KEY):
        payer = f"API key ({OWN_KEY})"
    endpoints = {model.name: settings.endpoint_of(model.name) for _, model in models.roles}
    elsewhere = [f"{name} is at {endpoint.base_url}" for name, endpoint in endpoints.items() if endpoint]
    return "; ".join([payer, *elsewhere])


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
