"""Statuses, findings, checks, numbers and durations, worded the same wherever they appear."""

from rich.console import Console

from planexec.errors import Status
from planexec.results import Check, Finding, Obstacle, Question
from planexec.ui.console import Part, say

_LEVEL_STYLES = {"error": "red", "warning": "yellow", "info": "dim"}
_TOOLS_IN_WORDS = {
    "mcp__planexec__report": "Report on a step",
    "mcp__planexec__advisor": "Ask the advisor",
    "mcp__planexec__verdict": "Say whether the plan is clear",
    "mcp__planexec__ruling": "Rule on the changed tests",
    "mcp__planexec__findings": "Hand in the review",
    "ExitPlanMode": "Hand in the plan",
    "AskUserQuestion": "Ask a question",
}


def styled_status(status: Status) -> Part:
    if status in (Status.PASSED, Status.UNVERIFIED, Status.INTERRUPTED):
        return status, "bold yellow"
    if status.exit_code:
        return status, "bold red"
    return status, "bold green"


def check_outcome(check: Check) -> str:
    """Say whether a check passed or how it failed."""
    if check.passed and check.flaky:
        return "passed, but is flaky: it also failed on the same tree"
    if check.passed:
        return "passed"
    if check.could_not_run:
        return f"could not run: {check.could_not_run}"
    failure = "timed out" if check.exit_code is None else f"failed (exit {check.exit_code})"
    if check.ran_no_tests:
        failure = "ran no test"
    if check.preexisting:
        return f"{failure}, as it did before the run"
    return failure


def describe_tool_use(tool: str, detail: str) -> str:
    """Say what a model is doing: `Read app.py`, `Report on a step`, or for an MCP server `github: get issue`."""
    name = _TOOLS_IN_WORDS.get(tool, tool)
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", ": ", 1).replace("_", " ")
    return f"{name} {one_line(detail)}".rstrip()


def describe_obstacle(obstacle: Obstacle) -> str:
    return f"{one_line(obstacle.command)}: {obstacle.what}"


def show_finding(console: Console, finding: Finding, file: str | None = None) -> None:
    """Print a finding as compilers do: `plan.md:3: warning: ...`."""
    location = file or ""
    if finding.line:
        location += f":{finding.line}"
    if location:
        location += ": "
    level = (finding.level, _LEVEL_STYLES[finding.level])
    say(console, location, level, f": {finding.message}")


def show_question(console: Console, question: Question) -> None:
    label = ""
    if question.step[:1].isdigit():
        label = f"Step {question.step}: "
    elif question.step:
        label = f"{question.step}: "
    options = ""
    if question.options:
        options = f" ({' / '.join(question.options)})"
    say(console, ("? ", "yellow"), (label, "bold"), question.question, options)


def show_warning(console: Console, message: str) -> None:
    say(console, ("warning", "yellow"), f": {message}")


def one_line(value: str, width: int = 200) -> str:
    """Collapse all white space, and cut the result to `width` characters."""
    flat = " ".join(value.split())
    if len(flat) <= width:
        return flat
    return flat[: width - 1] + "…"


def step_title(number: int, title: str) -> str:
    """Return a title on one line, to stand beside its number: without that number, if it opens with it."""
    return one_line(title).removeprefix(f"{number}. ")


def first_line(value: str) -> str:
    return value.partition("\n")[0]


def token_count(tokens: int) -> str:
    """Format a count as `950`, `12.3k` or `1.20M`."""
    if tokens < 1000:
        return str(tokens)
    if tokens < 999_950:  # anything more would round to "1000.0k"
        return f"{tokens / 1e3:.1f}k"
    return f"{tokens / 1e6:.2f}M"


def duration(seconds: float) -> str:
    """Format a time as `4.2s` or `3m07s`."""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s"


def short_model(model: str) -> str:
    return model.removeprefix("claude-")


def model_pair(first: str | None, second: str | None) -> str:
    """Join two models with an arrow, leaving out any that is missing."""
    return " → ".join(short_model(model) for model in (first, second) if model)


def plural(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"
