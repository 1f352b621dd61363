"""A plan at approval, whole or as a diff. It is source, since rendered Markdown can hide text that a model obeys."""

import difflib

from planexec.ui.console import Part, err, say, show_text, text

_MARKDOWN_HEADING = r"(?m)^#{1,6} .*$"
_MARKDOWN_CODE = r"`[^`\n]+`"
_CONTEXT_LINES = 2
_STYLES = {"+": "green", "-": "red", " ": "dim"}


def show_plan(name: str, plan: str) -> None:
    source = text(plan.strip())
    source.highlight_regex(_MARKDOWN_HEADING, "bold")
    source.highlight_regex(_MARKDOWN_CODE, "cyan")
    err.rule(text(name), style="dim")
    show_text(err, source)
    err.rule(style="dim")


def show_plan_changes(name: str, before: str, after: str) -> None:
    err.rule(text(f"{name}: what changed"), style="dim")
    for line in _changed_lines(before, after):
        say(err, line, indent=2)
    err.rule(style="dim")


def _changed_lines(before: str, after: str) -> list[Part]:
    """Return the lines of a unified diff. Their marks are set apart, since a plan's own lines often begin with `-`."""
    diff = difflib.unified_diff(before.strip().split("\n"), after.strip().split("\n"), n=_CONTEXT_LINES)
    lines: list[Part] = []
    for line in list(diff)[3:]:  # past the names of the two sides, and the first hunk's header
        mark = line[0]
        if mark == "@":
            lines.append(("  ⋮", "dim"))
        else:
            lines.append((f"{mark} {line[1:]}", _STYLES[mark]))
    return lines
