"""The tool by which an executor says how a step went."""

from dataclasses import dataclass

from planexec.claude.context import Arguments, Tool
from planexec.prompts import Templates
from planexec.work import Outcome
from planexec.workflow.shared.tool_schemas import object_of

_LONGEST_NOTE = 2_000
_MOST_DIGITS = 9


@dataclass(frozen=True)
class Report:
    step: int | None
    """None if what it gave is no number."""
    outcome: Outcome
    note: str

    @classmethod
    def of(cls, arguments: Arguments) -> "Report":
        note = str(arguments.get("note", "")).strip()
        return cls(_step_number(arguments["step"]), arguments["outcome"], note[:_LONGEST_NOTE])


def _step_number(given: object) -> int | None:
    """Read a step's number, which a model may give as 2, "2" or 2.0."""
    digits = str(given).strip().removesuffix(".0")
    if digits.isdecimal() and len(digits) <= _MOST_DIGITS:
        return int(digits)
    return None


def report_tool(templates: Templates) -> Tool:
    schema = object_of(
        step={"type": ["integer", "string"]},
        outcome={"enum": ["done", "not_needed", "blocked"]},
        note={"type": "string"},
    )
    schema["required"].remove("note")
    return Tool("report", templates.render("report-tool.md"), schema)
