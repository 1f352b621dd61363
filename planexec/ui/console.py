"""The terminal. Text from users, plans and models reaches it only through `text`, and so stays text."""

import re
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from planexec.errors import Status
from planexec.results import Finding, Question

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVELS = {"error": "red", "warning": "yellow", "info": "dim"}

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def clean(value: str) -> str:
    return _CONTROLS.sub("\ufffd", value.replace("\r\n", "\n"))


def text(*parts: str | tuple[str, str]) -> Text:
    """Strings, or (string, style) pairs."""
    return Text.assemble(*(clean(part) if isinstance(part, str) else (clean(part[0]), part[1]) for part in parts))


def say(console: Console, *parts: str | tuple[str, str]) -> None:
    """Wrapped between words, but never inside a path or a `command`, so that those can be copied whole."""
    message = text(*parts)
    if not console.is_terminal:
        return console.print(message, soft_wrap=True)
    for line in message.split(allow_blank=True):
        glued = re.sub(r"`[^`]+`", lambda found: found[0].replace(" ", "_"), line.plain)
        for piece in line.divide(list(_breaks(glued, console.width))):
            console.print(piece if len(piece) <= console.width else piece[: len(piece.plain.rstrip())], soft_wrap=True)


def _breaks(line: str, width: int) -> Iterator[int]:
    start = 0
    for word in re.finditer(r"\S+", line):
        if word.end() - start > width and line[start : word.start()].strip():
            yield (start := word.start())


def one_line(value: str, width: int = 200) -> str:
    flat = " ".join(value.split())
    return flat if len(flat) <= width else flat[: width - 1] + "…"


def table(console: Console, headers: str, rows: Iterable[Iterable[str | tuple[str, str]]]) -> None:
    """`headers` is split at `|`; one that starts with `>` is right-aligned, and one with `~` may wrap."""
    grid = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 1))
    for header in headers.split("|"):
        justify = "right" if header.startswith(">") else "left"
        grid.add_column(header.lstrip(">~"), justify=justify, no_wrap=not header.startswith("~"), overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        grid.add_row(*map(text, row))
    # A pipe or a log has no width to fit.
    console.print(grid, width=None, crop=False) if console.is_terminal else _unbounded(console).print(grid)


def _unbounded(console: Console) -> Console:
    return Console(file=console.file, width=400, markup=False, emoji=False, highlight=False)


def status(value: Status) -> tuple[str, str]:
    style = "bold green" if not value.exit_code else "bold red"
    return value, "bold yellow" if value in (Status.UNVERIFIED, Status.INTERRUPTED) else style


def finding(console: Console, found: Finding, place: str = "") -> None:
    where = f"{place}:{found.line}" if found.line else place
    say(console, f"{where}: " if where else "", (found.level, _LEVELS[found.level]), f": {found.message}")


def question(console: Console, asked: Question) -> None:
    label = f"Step {asked.step}" if asked.step[:1].isdigit() else asked.step
    options = f" ({' / '.join(asked.options)})" if asked.options else ""
    say(console, ("? ", "yellow"), (f"{label}: " if label else "", "bold"), asked.question, options)


def count(tokens: int) -> str:
    return str(tokens) if tokens < 1000 else f"{tokens / 1e3:.1f}k" if tokens < 999_950 else f"{tokens / 1e6:.2f}M"


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds) // 60}m{int(seconds) % 60:02}s"


def short(model: str) -> str:
    return model.removeprefix("claude-")


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
