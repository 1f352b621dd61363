"""The tool by which an executor says how a step went."""

from dataclasses import dataclass

from planexec.claude.context import Arguments, Tool
from planexec.prompts import Templates
from planexec.work import Outcome
from planexec.workflow.shared.tool_schemas import object_of

_LONGEST_NOTE = 2_000


@dataclass(frozen=True)
class Report:
    step: int | None
    """None if what it gave is no number."""
    outcome: Outcome
    note: str

    @classmethod
    def of(cls, arguments: Arguments) -> "Report":
        step = str(arguments["step"]).strip().removesuffix(".0")
        number = int(step) if step.isdecimal() and len(step) < 10 else None
        return cls(number, arguments["outcome"], str(arguments.get("note", "")).strip()[:_LONGEST_NOTE])


def report_tool(templates: Templates) -> Tool:
    schema = object_of(
        step={"type": ["integer", "string"]},
        outcome={"enum": ["done", "not_needed", "blocked"]},
        note={"type": "string"},
    )
    schema["required"].remove("note")
    return Tool("report", templates.render("report-tool.md"), schema)
