"""Run a command so that nothing it starts outlives it, or outlives planexec.

Usage: python guard.py PARENT_PID STAMP COMMAND...

Left alone, Claude Code keeps spending and editing after its parent is killed. This file runs as a
script between the two, so it imports nothing from the package. It touches the file STAMP once all
is quiet, so that later changes to the working tree are known to be someone else's.
"""

import ctypes
import os
import sys
import time

# Every command waits for this script to start, and `signal` or `contextlib` would make that half as long again.
# ruff: noqa: SIM105
TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 0.7
_PARENT_CHECK_SECONDS = 0.1
_SIGNAL_EXIT_BASE = 128
"""A shell reports death by signal N as the exit code 128 + N."""


def command_line(stamp: object = "") -> list[str]:
    """Return the words to put before a command to guard it."""
    return [sys.executable, "-E", "-P", "-S", __file__, str(os.getpid()), str(stamp)]


class _Groups:
    """Where orphans go to init, only its process group leads to what a command has left running.

    Claude Code gives each command a group of its own, for which `sandbox/wrapper.sh` makes a file in this folder.
    """

    def __init__(self) -> None:
        self._folder: str | None = None

    def start_recording(self) -> None:
        self._folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"planexec-groups-{os.urandom(8).hex()}")
        os.mkdir(self._folder, 0o700)
        os.environ["_PLANEXEC_GROUPS"] = self._folder

    def running(self) -> list[int]:
        """Return the groups that still have a process. The others are forgotten, before their numbers are reused."""
        groups = []
        for name in os.listdir(self._folder) if self._folder else ():
            if _signal_group(int(name), 0):
                groups.append(int(name))
            else:
                os.unlink(f"{self._folder}/{name}")
        return groups

    def stop(self, child: int) -> None:
        if self._folder is None:
            return
        open(f"{self._folder}/{child}", "w").close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            for group in self.running():
                _signal_group(group, number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self.running() and time.monotonic() < deadline:
                time.sleep(0.01)
        if not self.running():
            os.rmdir(self._folder)


def _supervise(parent: int, stamp: str, command: list[str]) -> int:
    """Run the command, stop all that it leaves running, and return its exit code."""
    # Out of the terminal's reach: planexec decides how a Ctrl-C ends a session.
    try:
        os.setsid()
    except PermissionError:
        pass
    groups = _Groups()
    if sys.platform == "linux":
        # Daemons and other orphans are then handed to us, not to init, so we can find them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    else:
        groups.start_recording()
    child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE,))

    try:
        _exit_when_terminated_or_orphaned(parent, groups)
        return _wait_for(child)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _stop_descendants(child)
        groups.stop(child)
        _touch(stamp)


def _touch(stamp: str) -> None:
    try:
        with open(stamp, "w") as file:
            file.write("\n")
    except OSError:
        pass


def _exit_when_terminated_or_orphaned(parent: int, groups: _Groups) -> None:
    def on_signal(number: int, _frame: object) -> None:
        if number == signal.SIGTERM or os.getppid() != parent:
            raise SystemExit(_SIGNAL_EXIT_BASE + signal.SIGTERM)
        groups.running()

    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGALRM, on_signal)
    signal.setitimer(signal.ITIMER_REAL, _PARENT_CHECK_SECONDS, _PARENT_CHECK_SECONDS)


def _wait_for(child: int) -> int:
    """Return the child's exit code as a shell would give it. Orphans that end meanwhile are reaped."""
    while True:
        ended, status = os.wait()
        if ended == child:
            break
    if os.WIFSIGNALED(status):
        return _SIGNAL_EXIT_BASE + os.WTERMSIG(status)
    return os.WEXITSTATUS(status)


def _stop_descendants(child: int) -> None:
    _signal_group(child, signal.SIGTERM)
    # The second SIGKILL is for processes that were forked while the first was being sent.
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        if not _has_children():
            return
        _signal_descendants(child, number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while _has_children() and time.monotonic() < deadline:
            time.sleep(0.01)


def _signal_descendants(child: int, number: int) -> None:
    # Most commands leave nothing running, and never pay for these.
    import site

    site.main()  # which -S has put off
    import psutil

    for process in psutil.Process().children(recursive=True):
        try:
            process.send_signal(number)
        except psutil.Error:
            pass
    _signal_group(child, number)


def _signal_group(group: int, number: int) -> bool:
    """Say whether the group had a process to signal."""
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def _has_children() -> bool:
    """Reap the children that have ended, and return whether any is still running."""
    while True:
        try:
            ended, _ = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if not ended:
            return True


if __name__ == "__main__":
    sys.exit(_supervise(parent=int(sys.argv[1]), stamp=sys.argv[2], command=sys.argv[3:]))
