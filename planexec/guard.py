"""Run a command so that nothing it starts outlives it, or outlives planexec.

Usage: python guard.py PARENT_PID STAMP COMMAND...

Left alone, Claude Code keeps spending and editing after its parent is killed. This file runs as a
script between the two, so it imports nothing from the package. It touches the file STAMP once all
is quiet, so that later changes to the working tree are known to be someone else's.
"""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 0.7


def command_line(stamp: object = "") -> list[str]:
    """What to put before a command to guard it."""
    return [sys.executable, "-I", __file__, str(os.getpid()), str(stamp)]


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _signal_descendants(child: int, number: int) -> None:
    import psutil  # most commands leave nothing behind, and never pay for this

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)
    with suppress(OSError):
        os.killpg(child, number)


def _sweep(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGTERM)
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        if not _has_children():
            return
        _signal_descendants(child, number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while _has_children() and time.monotonic() < deadline:
            time.sleep(0.01)


def _supervise(parent: int, stamp: str, command: list[str]) -> int:
    # Out of the terminal's reach: planexec decides how a Ctrl-C ends a session.
    with suppress(PermissionError):
        os.setsid()
    if sys.platform == "linux":
        # Daemons and other orphans are then handed to us, not to init, so the sweep finds them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE,))

    def leave(number: int, _frame: object) -> None:
        if number == signal.SIGTERM or os.getppid() != parent:
            raise SystemExit(128 + signal.SIGTERM)

    try:
        signal.signal(signal.SIGTERM, leave)
        signal.signal(signal.SIGALRM, leave)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        while (ended := os.wait())[0] != child:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        return code if code >= 0 else 128 - code
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _sweep(child)
        with suppress(OSError), open(stamp, "w") as file:
            file.write("\n")


if __name__ == "__main__":
    sys.exit(_supervise(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
