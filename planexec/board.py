"""What an interactive Claude Code session and planexec tell each other: a few lines of text, each in a file.

The hooks, the detached run and the plugin's mod are three processes, and each line has one writer at a time.
"""

import os
import time
from pathlib import Path
from typing import Literal

from planexec.files import replace_bytes
from planexec.project import user_state_dir

Line = Literal["draft", "offer", "run", "status", "notice", "news", "told"]
"""draft: the session's own file of its plan. offer: the label of the button that hands that off.
run: the id of its latest run. status: where that stands. notice: the last thing for the person to see.
news: what the session's model should know. told: the news as that model last got it.
"""

_KEPT_SECONDS = 30 * 24 * 3600


class Board:
    def __init__(self, session: str) -> None:
        self.prefix = user_state_dir() / "sessions" / os.path.basename(session)

    def file_of(self, line: Line) -> Path:
        return Path(f"{self.prefix}.{line}")

    def read(self, line: Line) -> str:
        file = self.file_of(line)
        return file.read_text(errors="replace") if file.exists() else ""

    def write(self, line: Line, text: str) -> None:
        if text != self.read(line):
            self.prefix.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            replace_bytes(self.file_of(line), text.encode(errors="replace"))

    def clear_old_sessions(self) -> None:
        for file in self.prefix.parent.glob("*"):
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink(missing_ok=True)
