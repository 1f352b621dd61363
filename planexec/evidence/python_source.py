"""Reading and extending a Python module that need not be valid."""

import ast
import re

_MAIN_GUARD = re.compile(r"^if __name__ ==|\Z", re.MULTILINE)


def parse(text: str) -> ast.Module | None:
    """Return the module's syntax tree, or None if this interpreter cannot read it."""
    try:
        return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return None


def extend(text: str, lines: list[str]) -> str:
    """Return the module with `lines` at its end, but before any `if __name__`, and hidden from linters."""
    guard = _MAIN_GUARD.search(text)
    assert guard, "the end of the text always matches"
    quiet_lines = [f"{line}  # type: ignore" for line in lines]
    addition = "\n".join(["", "", "# fmt: off", "# flake8: noqa", *quiet_lines, ""])
    return text[: guard.start()] + addition + text[guard.start() :]
