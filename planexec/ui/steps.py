"""The receipt's table of steps."""

from planexec.cost.money import dollars
from planexec.results import Result, StepResult
from planexec.ui.formats import one_line, short_model, step_title
from planexec.ui.table import Column

STEP_COLUMNS = (
    Column("step", align="right"),
    Column("status"),
    Column("model"),
    Column("tries", align="right"),
    Column("USD", align="right"),
    Column("title and note", wraps=True),
)
_LONGEST_NOTE = 300


def has_step_table(result: Result) -> bool:
    return any(step.tries or step.status != "open" for step in result.step_results)


def step_rows(result: Result) -> list[list[str]]:
    return [_row(step) for step in result.step_results]


def _row(step: StepResult) -> list[str]:
    text = step_title(step.number, step.title)
    if step.note:
        text += f": {one_line(step.note, _LONGEST_NOTE)}"
    return [
        str(step.number),
        step.status.replace("_", " "),
        short_model(step.model or ""),
        str(step.tries or ""),
        dollars(step.usd) if step.usd != 0 else "",
        text,
    ]
