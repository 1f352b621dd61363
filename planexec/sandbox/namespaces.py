"""The network and the process table that a run's confined commands share, so that one can reach another's server."""

import shutil
import subprocess
import sys
from pathlib import Path

_HOLDER = Path(__file__).with_name("holder.py")


class SharedNamespaces:
    def __init__(self, *, private_network: bool) -> None:
        self.are_possible = bool(shutil.which("unshare") and shutil.which("nsenter"))
        self._private_network = private_network
        self._holder: subprocess.Popen[bytes] | None = None

    def words_to_enter(self) -> list[str]:
        """Return what to put before a command to run it in there, or nothing if this machine does not allow it."""
        if self.are_possible and (self._holder is None or self._holder.poll() is not None):
            self._start()
        if self._holder is None:
            return []
        handles = f"/proc/{self._holder.pid}/ns"
        words = ["nsenter", "--preserve-credentials", f"--user={handles}/user", f"--mount={handles}/mnt"]
        words.append(f"--pid={handles}/pid_for_children")
        if self._private_network:
            words.append(f"--net={handles}/net")
        return words

    def close(self) -> None:
        """End every process in the namespaces. The next command gets new ones."""
        if self._holder:
            self._holder.communicate()
        self._holder = None

    def _start(self) -> None:
        self.close()
        unshare = [shutil.which("unshare") or "unshare", "--user", "--map-current-user", "--keep-caps"]
        unshare += ["--pid", "--fork", "--kill-child", "--mount-proc", "--propagation=slave"]
        holder = [sys.executable, "-I", "-S", str(_HOLDER)]
        if self._private_network:
            unshare.append("--net")
            holder.append("private-network")
        # The pipe closes however planexec ends, so nothing in the namespaces can outlive it.
        self._holder = subprocess.Popen(
            [*unshare, *holder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        assert self._holder.stdout, "it is a pipe"
        if not self._holder.stdout.readline():
            self.close()
            self.are_possible = False
