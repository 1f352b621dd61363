"""The receipt: how a run ended, who did what, and what it cost."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.results import SUBSCRIPTION, Check, Result
from planexec.ui import console as ui

PHASE_HEADERS = "phase|~model|>req|>in|>out|>cached|>re-cached|>USD|>time"
_MOST_LISTED = 12
_SPEAKERS = {"main": "", "subagent": " agents", "side": " side"}


def headline(result: Result) -> str:
    changed = f"{ui.plural(len(result.changed), 'file')} changed"
    match result.status:
        case Status.VERIFIED:
            return f"{changed}, and {'the' if len(result.checks) == 1 else 'every'} check passed."
        case Status.UNVERIFIED:
            return f"{changed}, but nothing checked the result. Try `planexec resume --verify COMMAND`."
        case Status.PLANNED:
            return f"Execute it with `planexec resume {result.run}`, or anywhere with `planexec handoff {result.plan}`."
        case Status.NOTHING_TO_DO:
            return ui.one_line(result.summary, 500) or "Nothing ran."
        case Status.OK:
            return "The plan passed."
    return result.error or f"It was killed, or is still running. Continue with `planexec resume {result.run}`."


def phase_rows(result: Result) -> Iterator[list[str]]:
    for phase in result.phases:
        if not phase.usage:
            yield [phase.phase, *[""] * 7, ui.duration(phase.seconds)]
        for index, line in enumerate(phase.usage):
            tokens = line.tokens
            yield [
                _SPEAKERS[line.speaker] if index else phase.phase,
                ui.short(line.model),
                str(line.requests or ""),
                ui.count(tokens.prompt),
                ui.count(tokens.output),
                f"{tokens.cache_read / tokens.prompt:.0%}" if tokens.prompt else "",
                ui.count(line.recached) if line.recached else "",
                dollars(line.usd),
                "" if index else ui.duration(phase.seconds),
            ]
    yield ["total", *[""] * 6, dollars(result.usd), ui.duration(result.seconds)]


def facts(result: Result) -> Iterator[tuple[str, str]]:
    """Everything else on the receipt, as labelled lines."""
    if result.plan:
        yield "Plan", result.plan + (f" (by {result.via})" if result.via else "")
    if result.steps and result.steps_done:
        yield "Steps", f"{len(result.steps_done)} of {len(result.steps)} reported done"
    if result.changed:
        yield "Changed", _listed(result.changed) + (" (undone)" if result.undone else "")
    if result.unplanned:
        yield "Unplanned", _listed(result.unplanned)
    for path in result.untouched[:_MOST_LISTED]:
        yield "Untouched", f"{path} (not needed: {result.excused[path]})" if path in result.excused else path
    yield from (("Check", f"{check.command}: {verdict(check)}") for check in result.checks)
    for number, attempt in enumerate(result.attempts if len(result.attempts) > 1 else (), 1):
        problems = " ".join(problem.partition("\n")[0] for problem in attempt.problems)
        yield f"Try {number}", f"{ui.short(attempt.model)}: {problems or 'accepted'}"
    yield from (("Denied", ui.one_line(call)) for call in result.denials[:_MOST_LISTED])
    if result.branch:
        yield "Branch", result.branch
    yield from _money(result)


def _money(result: Result) -> Iterator[tuple[str, str]]:
    if result.attempts and result.forecast_usd is not None:
        yield "Forecast", f"{dollars(result.forecast_usd)} for execution, which cost {dollars(result.execution_usd)}"
    alone, usd = result.planner_alone_usd, result.usd
    if result.attempts and alone and usd is not None and abs(alone - usd) >= 0.0001:
        outcome = f"the split {'saved' if alone > usd else 'lost'} {dollars(abs(alone - usd))}"
        yield "Estimate", f"{dollars(alone)} for the same tokens on the planner alone: {outcome}"
    if result.payer == SUBSCRIPTION:
        yield "Paid by", "your subscription; dollars are list-price equivalents"


def verdict(check: Check) -> str:
    if check.passed:
        return "passed"
    failure = "timed out" if check.exit_code is None else f"failed (exit {check.exit_code})"
    return failure + (", as it did before the run" if check.preexisting else "")


def _listed(paths: Sequence[str]) -> str:
    more = len(paths) - _MOST_LISTED
    return ", ".join(paths[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def show_receipt(console: Console, result: Result) -> None:
    if any(phase.usage for phase in result.phases):
        console.print()
        ui.table(console, PHASE_HEADERS, phase_rows(result))
    console.print()
    for label, value in (("Run", result.run or ""), *facts(result)):
        ui.say(console, (f"{label:<10}", "dim"), value)
    for found in result.findings:
        ui.finding(console, found, result.plan or "" if found.line else "")
    for check in result.checks:
        if not check.passed and check.output.strip():
            ui.say(console, ("\n" + "\n".join(check.output.splitlines()[-15:]), "dim"))
    for asked in result.questions:
        ui.question(console, asked)
    ui.say(console, "\n", ui.status(result.status), f": {headline(result)}")
