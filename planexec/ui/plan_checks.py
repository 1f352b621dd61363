"""What `check` found in each plan."""

from collections.abc import Sequence

from planexec.results import Result
from planexec.ui.console import out, say
from planexec.ui.formats import one_line, plural, step_title
from planexec.ui.messages import show_finding, show_question, styled_status

_MOST_STEPS_LISTED = 200
_TITLE_WIDTH = 70


def show_plan_checks(results: Sequence[Result]) -> None:
    for result in results:
        for finding in result.findings:
            show_finding(out, finding, result.plan)
        for question in result.questions:
            show_question(out, question)
        if len(results) == 1:
            _show_steps(result)
        summary = result.error or _count_steps(result)
        say(out, f"{result.plan}: ", styled_status(result.status), f": {summary}")


def _show_steps(result: Result) -> None:
    for number, title in enumerate(result.steps[:_MOST_STEPS_LISTED], 1):
        tick = "✓" if number in result.steps_done else " "
        say(out, (f"{number:>4} {tick} {one_line(step_title(number, title), _TITLE_WIDTH)}", "dim"))


def _count_steps(result: Result) -> str:
    steps = plural(len(result.steps), "step")
    if result.steps and len(result.steps_done) == len(result.steps):
        return f"{steps}, all ticked"
    return f"{steps}, {len(result.steps_done)} ticked"
