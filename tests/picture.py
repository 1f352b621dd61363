"""The README's picture: `planexec demo`, as a real terminal shows it."""

import html
import io
import re
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text
from terminal import Terminal
from world import BIN, ROOT

from planexec.testing import ScriptedApi, say

PICTURE = ROOT / "docs/demo.svg"
COLUMNS = 104
WEB_FONT = re.compile(r"\s*@font-face \{.*?\}", re.DOTALL)


def draw():
    """Run the demo, and return the picture of its run."""
    with tempfile.TemporaryDirectory() as home, ScriptedApi(lambda _: say("Done.")) as api:
        variables = api.environment(Path(home)) | {"TERM": "xterm", "LANG": "C.UTF-8"}
        assignments = [f"{name}={value}" for name, value in variables.items()]
        with Terminal(["env", "-i", *assignments, BIN / "planexec", "demo"], COLUMNS) as terminal:
            terminal.expect("exit=0")
            lines = Text.from_ansi(terminal.coloured_screen).split()
    starts = [number for number, line in enumerate(lines) if line.plain.startswith(("$ planexec run", "Next "))]
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    for line in lines[starts[-2] : starts[-1]]:
        line.rstrip()
        console.print(line)
    return WEB_FONT.sub("", console.export_svg(title="planexec demo", unique_id="demo"))


def words_in(picture):
    """Return a picture's words, less the figures and the sandbox, which vary with the machine."""
    rows = {}
    for row, text in re.findall(r'<text[^>]* y="([\d.]+)"[^>]*>([^<]*)', picture):
        rows[row] = f"{rows.get(row, '')} {html.unescape(text)}"
    kept = " ".join(row for row in rows.values() if "Sandbox" not in row)
    return sorted(re.findall("[A-Za-z]{2,}", kept))
