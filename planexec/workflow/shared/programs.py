"""Whether a command can start at all, whatever the state of the code."""

import subprocess
from pathlib import Path

from planexec.evidence.bash import SHELL
from planexec.policy import shell

CANNOT_START = (126, 127)
"""The shell's exit codes for a program that is not executable, and for one that is not there."""


def missing_program(command: str, workdir: Path, *, first_only: bool = False) -> str | None:
    """Return a program that the command looks for on PATH in vain. One given by a path may yet be written."""
    parts = shell.split(command) or []
    for part in parts[:1] if first_only else parts:
        if not part.words or part.dynamic or "=" in part.words[0] or "/" in part.words[0]:
            continue
        look_up = [SHELL, "-c", 'command -v "$1"', "sh", part.words[0]]
        if subprocess.run(look_up, cwd=workdir, capture_output=True).returncode:
            return part.words[0]
    return None


def why_cannot_run(command: str, exit_code: int | None, workdir: Path) -> str | None:
    """Return why a command that has failed would fail on any code, or None if it might not."""
    if exit_code in CANNOT_START and (program := missing_program(command, workdir)):
        return f"{program} is not on PATH"
    if subprocess.run([SHELL, "-O", "extglob", "-n", "-c", command], capture_output=True).returncode:
        return "it is not valid shell"
    return None
