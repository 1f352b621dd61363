"""A run's diff on stdout."""

import sys

from planexec.ui.console import out, text

_LINE_STYLES = {
    r"(?m)^\+.*$": "green",
    r"(?m)^-.*$": "red",
    r"(?m)^@@.*$": "cyan",
    r"(?m)^diff .*$": "bold",
}


def show_diff(patch: str) -> None:
    """Print a patch: coloured on a terminal, and unaltered anywhere else, so that `git apply` can take it."""
    if not out.is_terminal:
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
        return
    coloured = text(patch.removesuffix("\n") or "The run changed nothing.")
    for pattern, style in _LINE_STYLES.items():
        coloured.highlight_regex(pattern, style)
    out.print(coloured, soft_wrap=True)
