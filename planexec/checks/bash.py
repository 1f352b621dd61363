"""How a check is handed to bash, so that no failure in the middle of it is lost, and whether it can start at all."""

import re
import shlex
import subprocess
from pathlib import Path

from planexec.plans.checks import split_blocks
from planexec.policy import shell

SHELL = "bash"

# Plain `pipefail` would also fail `tool --bad 2>&1 | grep -q usage` and `yes | head`. Bash runs a DEBUG trap before
# each command of a pipeline and reads the option afterwards, so the pipeline's last command decides.
_PIPEFAIL_INTO_VIEWERS = r"""
__planexec_pipefail() {
    local program=${BASH_COMMAND%% *}
    program=${program##*/}
    case ${__planexec_previous-}:$program in
        head:*) set +o pipefail ;;
        *:tail | *:tee | *:cat) set -o pipefail ;;
        *) set +o pipefail ;;
    esac
    __planexec_previous=$program
}
set -o functrace
trap '__planexec_pipefail "$_"' DEBUG
"""
# `set -e` would miss `a && b` and `! a`, and would reach into sourced files. Bash itself says where a command ends.
# Only an open here-document swallows a stray `)`. The bash of macOS gives no other sign of one.
_STOP_AT_A_FAILING_LINE = r"""
__planexec_parses() { "$BASH" -O extglob -n -c "$1" 2>/dev/null; }
__planexec_lines=("$@")
__planexec_command=
set --
for __planexec_line in "${__planexec_lines[@]}"; do
    __planexec_command+=$__planexec_line$'\n'
    __planexec_parses "$__planexec_command" || continue
    [[ $__planexec_command == *'<<'* ]] && __planexec_parses "$__planexec_command)" && continue
    eval "$__planexec_command"
    __planexec_status=$?
    [[ $__planexec_status == 0 ]] || exit $__planexec_status
    __planexec_command=
done
eval "$__planexec_command"
"""
_AS_WRITTEN = r"""
__planexec_command=$1
set --
eval "$__planexec_command"
"""
_READS_A_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")

CANNOT_START = (126, 127)
"""The shell's exit codes for a program that is not executable, and for one that is not there."""


def shell_command(command: str) -> list[str]:
    """Return the arguments that run a check.

    It fails if any of its lines does, or a command that is piped into `tail`, `tee` or `cat`. A line may fail if the
    next one reads `$?`. A check that says `set +e`, or sets `pipefail` either way, has its own way.
    """
    blocks = split_blocks(command)
    if blocks:
        scripts = [shlex.join(shell_command(block)) for block in blocks]
        return [SHELL, "-c", " && ".join(scripts)]

    prelude = _PIPEFAIL_INTO_VIEWERS
    if "pipefail" in command or "PIPESTATUS" in command:
        prelude = ""
    lines = _lines(command)
    if len(lines) == 1 or "set +e" in command:
        return [SHELL, "-c", prelude + _AS_WRITTEN, "bash", command]
    return [SHELL, "-c", prelude + _STOP_AT_A_FAILING_LINE, "bash", *lines]


def _lines(command: str) -> list[str]:
    """Split a command into lines, keeping together those that a backslash or a `$?` joins."""
    first, *rest = command.strip().split("\n")
    lines = [first]
    for line in rest:
        if lines[-1].endswith("\\") or _READS_A_STATUS.search(line):
            lines[-1] += f"\n{line}"
        else:
            lines.append(line)
    return lines


def missing_program(command: str, workdir: Path, *, first_only: bool = False) -> str | None:
    """Return a program that the command looks for on PATH in vain. One given by a path may yet be written."""
    parts = shell.split(command) or []
    for part in parts[:1] if first_only else parts:
        words = part.words[1:] if part.words[:1] == ["CI=1"] else part.words  # any other variable may be PATH
        if not words or part.dynamic or "=" in words[0] or "/" in words[0]:
            continue
        look_up = [SHELL, "-c", 'command -v "$1"', "sh", words[0]]
        if subprocess.run(look_up, cwd=workdir, capture_output=True).returncode:
            return words[0]
    return None


def why_cannot_run(command: str, exit_code: int | None, workdir: Path) -> str | None:
    """Return why a command that has failed would fail on any code, or None if it might not."""
    if exit_code in CANNOT_START and (program := missing_program(command, workdir)):
        return f"{program} is not on PATH"
    if subprocess.run([SHELL, "-O", "extglob", "-n", "-c", command], capture_output=True).returncode:
        return "it is not valid shell"
    return None
