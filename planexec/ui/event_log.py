"""The log on stderr: a line for each event that matters to someone watching."""

import time

from planexec import events
from planexec.cost.money import switch_quote
from planexec.results import Models, Quote, describe_sandbox
from planexec.spelling import list_some
from planexec.ui.console import Part, err, say
from planexec.ui.formats import duration, first_line, one_line, plural, short_model, step_title
from planexec.ui.messages import check_outcome, describe_obstacle, describe_tool_use, styled_status
from planexec.ui.progress import RunProgress
from planexec.ui.quote import describe_route, show_quote

_NO_CHECKS = "none configured: the plan's own, if it has any"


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
