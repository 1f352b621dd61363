"""The receipt: how a run ended, who did what, what it cost, and what can be done next."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.console import Console

from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.results import (
    SUBSCRIPTION,
    UNCLAIMED,
    Check,
    Doubt,
    Finding,
    Phase,
    Result,
    StepResult,
    Usage,
    add_usd,
    describe_sandbox,
)
from planexec.spelling import list_some
from planexec.store.state import RunState
from planexec.ui.console import Column, say, say_labelled, show_table
from planexec.ui.wording import (
    check_outcome,
    describe_obstacle,
    duration,
    first_line,
    one_line,
    plural,
    short_model,
    show_finding,
    show_question,
    step_title,
    styled_status,
    token_count,
)

PHASE_COLUMNS = (
    Column("phase"),
    Column("model", wraps=True),
    Column("req", align="right"),
    Column("in", align="right"),
    Column("out", align="right"),
    Column("cached", align="right"),
    Column("re-cached", align="right"),
    Column("USD", align="right"),
    Column("time", align="right"),
)
_SPEAKER_LABELS = {"main": "", "subagent": " agents", "side": " side", "keep-warm": " keep-warm"}
_MOST_FILES_LISTED = 12
_MOST_FILES_IN_BRIEF = 8
_CHECK_OUTPUT_LINES = 15
_LONGEST_MESSAGE = 2_000
_SMALLEST_SAVING_USD = 0.0001

Fact = tuple[str, str]
"""A label and its text."""

STEP_COLUMNS = (
    Column("step", align="right"),
    Column("status"),
    Column("model"),
    Column("tries", align="right"),
    Column("USD", align="right"),
    Column("title and note", wraps=True),
)
_LONGEST_NOTE = 300


class PhaseRow(NamedTuple):
    """The cells under `PHASE_COLUMNS`."""

    label: str
    model: str = ""
    requests: str = ""
    tokens_in: str = ""
    tokens_out: str = ""
    cached: str = ""
    recached: str = ""
    usd: str = ""
    time: str = ""


def show_receipt(console: Console, state: RunState) -> None:
    """Print the verdict, the files, the cost, and whatever else needs the user's attention."""
    result = state.result
    console.print()
    findings = [finding for finding in result.findings if finding.level != "info"]
    _show_problems(console, result, findings)
    say(console, styled_status(result.status), f": {headline(result)}")
    for label, value in brief_facts(state):
        say_labelled(console, label, value)


def brief_facts(state: RunState) -> list[Fact]:
    return [*_changed_files(state), *_facts_to_attend_to(state.result), *_cost_in_brief(state.result)]


def _changed_files(state: RunState) -> Iterator[Fact]:
    changed = state.result.changed
    listed = changed if len(changed) <= _MOST_FILES_IN_BRIEF else changed[: _MOST_FILES_IN_BRIEF - 1]
    width = max(map(len, listed), default=0)
    label = "Undone" if state.result.undone else "Changed"
    for path in listed:
        yield label, f"{path:<{width}}  {state.execution.line_counts.get(path, '')}".rstrip()
        label = ""
    if len(changed) > len(listed):
        yield "", f"and {len(changed) - len(listed)} more"


def _facts_to_attend_to(result: Result) -> Iterator[Fact]:
    yield from _departures_from_the_plan(result)
    for attempt in result.attempts:
        if attempt.copies:  # the user may have saved one of them meanwhile
            yield "Set aside", f"the files of a try that was rolled back, in {attempt.copies}"
    for check in result.checks:
        if not check.passed or check.flaky:
            yield "Check", f"{check.command}: {check_outcome(check)}"
    yield from _ruling_fact(result)
    for doubt in _doubts_of(result):
        if doubt.message not in headline(result):
            yield "Doubt", doubt.message
    if result.sandbox_note and not result.sandbox:
        yield "Sandbox", describe_sandbox(result.sandbox, result.sandbox_note)
    yield from _facts_of_what_was_stopped(result)
    yield from _branch_fact(result)


def _cost_in_brief(result: Result) -> Iterator[Fact]:
    """Yield the total, and what each model that answered has cost."""
    by_model: dict[str, float | None] = {}
    for phase in result.phases:
        for usage in phase.usage:
            by_model[usage.model] = add_usd(by_model.get(usage.model, 0.0), usage.usd)
    if by_model:
        models = ", ".join(f"{short_model(model)} {dollars(usd)}" for model, usd in by_model.items())
        payer = " at list prices" if result.payer == SUBSCRIPTION else ""
        yield "Cost", f"{dollars(result.usd)}{payer} in {duration(result.seconds)}: {models}"


def _show_problems(console: Console, result: Result, findings: Iterable[Finding]) -> None:
    for finding in findings:
        file = result.plan if finding.line else None
        show_finding(console, finding, file)
    for check in result.checks:
        _show_failure_output(console, check)
    for question in result.questions:
        show_question(console, question)


def show_full_receipt(console: Console, result: Result) -> None:
    if any(phase.usage for phase in result.phases):
        console.print()
        show_table(console, PHASE_COLUMNS, phase_rows(result))

    if any(step.tries or step.status != "open" for step in result.step_results):
        console.print()
        show_table(console, STEP_COLUMNS, step_rows(result))

    console.print()
    run_id = ("Run", result.run or "")
    for label, value in [run_id, *facts(result)]:
        say_labelled(console, label, value)

    if last_message := executors_last_message(result):
        say_labelled(console, "Executor", last_message)

    _show_problems(console, result, result.findings)
    say(console, "\n", styled_status(result.status), f": {headline(result)}")


def executors_last_message(result: Result) -> str:
    """Return it, unless the headline has it already."""
    if result.status is Status.NOTHING_TO_DO:
        return ""
    message = result.summary.strip()
    if len(message) > _LONGEST_MESSAGE:
        return f"{message[:_LONGEST_MESSAGE]}… (`--json` has the rest)"
    return message


def _show_failure_output(console: Console, check: Check) -> None:
    if check.passed or not check.output.strip():
        return
    last_lines = check.output.splitlines()[-_CHECK_OUTPUT_LINES:]
    say(console, ("\n".join(last_lines) + "\n", "dim"))


def headline(result: Result) -> str:
    """Return the sentence that follows the status: what happened, or what to do next."""
    changed = f"{plural(len(result.changed), 'file')} changed"
    if result.unclaimed:
        changed += f", {len(result.unclaimed)} more unclaimed"
    match result.status:
        case Status.VERIFIED if result.evidence:
            command = one_line(result.evidence.command)
            return f"{changed}, {_what_passed(result)}, and `{command}` fails without the change."
        case Status.PASSED if _doubts_of(result):
            return f"{changed} and {_what_passed(result)}, but {_doubts_of(result)[0].message}."
        case Status.PASSED if result.doubts:
            return f"{changed}, and {_what_passed(result)}. No check fails without the change, as in a refactoring."
        case Status.VERIFIED | Status.PASSED:  # from a release that asked for no evidence
            return f"{changed}, and {_what_passed(result)}."
        case Status.UNVERIFIED if result.checks:
            return f"{changed}, but no check could run in the sandbox. Try `planexec resume --verify COMMAND`."
        case Status.UNVERIFIED:
            return f"{changed}, but nothing checked the result. Try `planexec resume --verify COMMAND`."
        case Status.PLANNED:
            return f"Execute it with `planexec resume {result.run}`, or anywhere with `planexec handoff {result.plan}`."
        case Status.NOTHING_TO_DO:
            return one_line(result.summary, 500) or "No file needed changing."
        case Status.OK:
            return "The plan passed."
    return result.error or f"It was killed, or is still running. Continue with `planexec resume {result.run}`."


def _doubts_of(result: Result) -> list[Doubt]:
    """Return the doubts, unless all that can be said is that behaviour did not change, as a refactoring intends."""
    is_like_a_refactoring = [doubt.reason for doubt in result.doubts] == ["nothing_fails"]
    return [] if is_like_a_refactoring else result.doubts


def _what_passed(result: Result) -> str:
    if any(check.could_not_run for check in result.checks):
        return "every check that could run passed"
    if len(result.checks) == 1:
        return "the check passed"
    return "every check passed"


def phase_rows(result: Result) -> list[PhaseRow]:
    """Return a row for each model in each phase, and one for the total."""
    rows = []
    for phase in result.phases:
        rows.extend(_rows_of_phase(phase))
    rows.append(PhaseRow("total", usd=dollars(result.usd), time=duration(result.seconds)))
    return rows


def _rows_of_phase(phase: Phase) -> list[PhaseRow]:
    time = duration(phase.seconds)
    if not phase.usage:
        return [PhaseRow(phase.phase, time=time)]
    rows = [_usage_row(phase.phase, phase.usage[0], time)]
    for usage in phase.usage[1:]:
        rows.append(_usage_row(_SPEAKER_LABELS[usage.speaker], usage))
    return rows


def _usage_row(label: str, usage: Usage, time: str = "") -> PhaseRow:
    tokens = usage.tokens
    cached = ""
    if tokens.prompt:
        cached = f"{tokens.cache_read / tokens.prompt:.0%}"
    return PhaseRow(
        label,
        model=short_model(usage.model),
        requests=str(usage.requests or ""),
        tokens_in=token_count(tokens.prompt),
        tokens_out=token_count(tokens.output),
        cached=cached,
        recached=token_count(usage.recached) if usage.recached else "",
        usd=dollars(usage.usd),
        time=time,
    )


def facts(result: Result) -> Iterator[Fact]:
    """Yield the labelled lines under the table."""
    if result.parent:
        yield "Follows", result.parent
    yield from _plan_facts(result)
    if result.changed:
        yield "Changed", list_some(result.changed) + (" (undone)" if result.undone else "")
    yield from _departures_from_the_plan(result)
    if result.ignored:
        yield "Ignored", f"{list_some(result.ignored)} (changed where git does not look; not in the diff)"
    for check in result.checks:
        yield "Check", f"{check.command}: {check_outcome(check)}"
    yield from _evidence_facts(result)
    yield from _attempt_facts(result)
    if result.sandbox_note:
        yield "Sandbox", describe_sandbox(result.sandbox, result.sandbox_note)
    yield from _facts_of_what_was_stopped(result)
    yield from _branch_fact(result)
    if result.attempts:
        yield from _cost_facts(result)
    if result.batched_requests:
        yield "Batches", _describe_batching(result)
    if result.payer == SUBSCRIPTION:
        yield "Paid by", "your subscription; dollars are list-price equivalents"


def _plan_facts(result: Result) -> Iterator[Fact]:
    has_no_route = result.parent and not result.planner  # a follow-up goes on in its parent's session if it can
    if result.plan and result.via and not has_no_route:
        yield "Plan", f"{result.plan} (by {result.via})"
    elif result.plan:
        yield "Plan", result.plan
    if result.steps_done and not result.step_results:
        yield "Steps", f"{len(result.steps_done)} of {len(result.steps)} reported done"


def _evidence_facts(result: Result) -> Iterator[Fact]:
    if result.evidence:
        yield "Evidence", f"{result.evidence.command}: {check_outcome(result.evidence)} without the change"
    yield from _ruling_fact(result)
    for doubt in _doubts_of(result):
        yield "Doubt", doubt.message


def _ruling_fact(result: Result) -> Iterator[Fact]:
    ruling = result.changed_tests
    if ruling:
        verb = "accepted" if ruling.accepted else "refused"
        judge = f"{short_model(ruling.model)} (the {ruling.role}'s model)"
        yield "Tests", f"{judge} {verb} the changes to {', '.join(ruling.paths)}: {one_line(ruling.reason, 500)}"


def _branch_fact(result: Result) -> Iterator[Fact]:
    if result.branch:
        yield "Branch", result.branch + (" (applied to your tree)" if result.applied else "")


def _facts_of_what_was_stopped(result: Result) -> Iterator[Fact]:
    """Yield all that was kept from running, and the lines of configuration that would admit it."""
    for call in result.denials:
        yield "Denied", one_line(call)
    for obstacle in result.blocked:
        yield "Blocked", describe_obstacle(obstacle)
    for key, value in result.would_admit.items():
        yield "To admit", f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _departures_from_the_plan(result: Result) -> Iterator[Fact]:
    for step in result.step_results:
        if step.status == "for_person":
            yield "For you", f"step {step.number}, {_title_and_note(step)}"
    if result.unclaimed:
        yield "Unclaimed", f"{list_some(result.unclaimed)} ({UNCLAIMED})"
    if result.unplanned:
        yield "Unplanned", list_some(result.unplanned)

    for path in result.untouched[:_MOST_FILES_LISTED]:
        if path in result.excused:
            yield "Untouched", f"{path} (not needed: {result.excused[path]})"
        else:
            yield "Untouched", path
    unlisted = result.untouched[_MOST_FILES_LISTED:]
    if unlisted:
        yield "Untouched", f"and {len(unlisted)} more"


def _attempt_facts(result: Result) -> Iterator[Fact]:
    """Yield the tries that failed, and the one that mended the whole plan. The step table has the others."""
    if len(result.attempts) < 2:  # the headline tells how a single attempt went
        return
    tries: Counter[int | None] = Counter()
    for number, attempt in enumerate(result.attempts, 1):
        tries[attempt.step] += 1
        if attempt.step is not None and not (attempt.problems or attempt.discarded):
            continue
        problems = " ".join(first_line(problem) for problem in attempt.problems)
        text = f"try {tries[attempt.step]}, {short_model(attempt.model)}: {problems or 'accepted'}"
        if attempt.copies:
            diff = f"planexec show {result.run} --diff --try {number}"
            text += f" Taken back: `{diff}`; its files are in {attempt.copies}"
        yield f"Step {attempt.step}" if attempt.step else "Final", text


def _describe_batching(result: Result) -> str:
    requests = f"{plural(result.batched_requests, 'request')} at half price"
    saving = result.batching_saved_usd
    if saving is None:
        return requests
    verb = "saved" if saving >= 0 else "lost"
    return f"{requests}: batching {verb} {dollars(abs(saving))}"


def _cost_facts(result: Result) -> Iterator[Fact]:
    if result.forecast_usd is not None:
        yield "Forecast", f"{dollars(result.forecast_usd)} for execution, which cost {dollars(result.execution_usd)}"

    if not result.planner_alone_usd or result.usd is None:
        return
    saving = result.planner_alone_usd - result.usd
    if abs(saving) >= _SMALLEST_SAVING_USD:
        verb = "saved" if saving > 0 else "lost"
        alone = f"{dollars(result.planner_alone_usd)} for the same tokens on the planner alone"
        yield "Estimate", f"{alone}: the split {verb} {dollars(abs(saving))}"


def step_rows(result: Result) -> list[list[str]]:
    return [_step_row(step) for step in result.step_results]


def _title_and_note(step: StepResult) -> str:
    title = step_title(step.number, step.title)
    return f"{title}: {one_line(step.note, _LONGEST_NOTE)}" if step.note else title


def _step_row(step: StepResult) -> list[str]:
    return [
        str(step.number),
        step.status.replace("_", " "),
        short_model(step.model or ""),
        str(step.tries or ""),
        dollars(step.usd) if step.usd != 0 else "",
        _title_and_note(step),
    ]
