"""A pull request's body, in Markdown, for a run and its follow-ups."""

import re
from collections.abc import Sequence

from planexec.committing.message import status_of, title_of
from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.files import replace_surrogates
from planexec.results import Result, StepResult, add_usd
from planexec.store.state import RunState
from planexec.ui.wording import check_outcome, model_pair, one_line, plural

_MOST_FILES = 50
_MOST_STEPS = 50
_LONGEST_TEXT = 500
_CODE_OR_MARKUP = re.compile(
    r"""
    (?<!`)(?P<code>`[^`]+`)(?!`)    # `a code span`, which is text already
    | (?P<mention>(?<!\w)@[\w/-]+)  # @someone, who would be notified
    | [\\`*_\[\]<>&~|$#]
    """,
    re.VERBOSE,
)


def pull_request_body(states: Sequence[RunState]) -> str:
    """Return what was asked, what was done and what the checks showed."""
    results = [state.result for state in states]
    title = title_of(states[0])
    sections = [f"## {_text(title)}"]
    if one_line(results[0].task) not in ("", title):
        sections.append(f"Task: {_text(results[0].task)}")
    sections += _section("Steps", _at_most(_MOST_STEPS, [_step(step) for step in results[0].step_results]))
    sections += _section("Follow-ups", [f"{_text(result.task)} ({result.status})" for result in results[1:]])
    sections += _section("Verification", _verification(results[-1], status_of(states)))
    sections += _section("Files", _files(results))
    sections.append(_credit(results))
    return replace_surrogates("\n\n".join(sections) + "\n")


def _section(heading: str, items: Sequence[str]) -> list[str]:
    if not items:
        return []
    return [f"### {heading}", "\n".join(f"- {item}" for item in items)]


def _step(step: StepResult) -> str:
    box = "[x]" if step.status in ("done", "not_needed") else "[ ]"
    line = f"{box} {_text(step.title)}"
    if step.status != "done":
        line += f" ({step.status.replace('_', ' ')})"
    if step.note:
        line += f". Executor's note: {_text(step.note)}"
    return line


def _verification(result: Result, overall: Status) -> list[str]:
    status = f"Status: **{overall}**"
    if overall is not result.status:
        status += f" (the last follow-up {result.status}, with the earlier tests intact)"
    if result.undone:
        status += ", and then undone"
    items = [status]
    items += [f"{_code(check.command)}: {_text(check_outcome(check))}" for check in result.checks]
    if result.evidence:
        items.append(f"Evidence: {_code(result.evidence.command)} fails without the change")
    items += [f"Doubt: {_text(doubt.message)}" for doubt in result.doubts]
    ruling = result.changed_tests
    if ruling:
        verb = "accepted" if ruling.accepted else "refused"
        paths = ", ".join(map(_code, ruling.paths))
        items.append(f"Changes to {paths} were {verb} by {_text(ruling.model)}: {_text(ruling.reason)}")
    return items


def _files(results: Sequence[Result]) -> list[str]:
    changed = set()
    unplanned = set(results[0].unplanned)
    for result in results:
        changed.update(result.changed)
    items = []
    for path in sorted(changed):
        remark = " (not in the plan)" if path in unplanned else ""
        items.append(_code(path) + remark)
    return _at_most(_MOST_FILES, items)


def _credit(results: Sequence[Result]) -> str:
    models = model_pair(results[0].planner, results[0].executor)
    cost = dollars(add_usd(*(result.usd for result in results)))
    facts = [plural(len(results), "run"), models, cost]
    return f"Made with planexec: {_text(', '.join(filter(None, facts)))}."


def _at_most(limit: int, items: list[str]) -> list[str]:
    if len(items) <= limit:
        return items
    return [*items[:limit], f"and {len(items) - limit} more"]


def _text(value: str) -> str:
    """Return text on one line, with no markup but its code spans."""
    return _CODE_OR_MARKUP.sub(_escape, one_line(value, _LONGEST_TEXT))


def _escape(found: re.Match[str]) -> str:
    if found["code"]:
        return found["code"]
    if found["mention"]:
        # The spaces keep its backticks from joining those of a code span beside it.
        return f" `{found['mention']}` "
    return f"\\{found[0]}"


def _code(value: str) -> str:
    """Return a code span that nothing in `value` can close."""
    value = one_line(value, _LONGEST_TEXT)
    longest_run = max(map(len, re.findall("`+", value)), default=0)
    if not longest_run:
        return f"`{value}`"
    fence = "`" * (longest_run + 1)
    return f"{fence} {value} {fence}"
