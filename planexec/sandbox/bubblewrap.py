"""Confinement on Linux."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from planexec.sandbox.confinement import Access, Confinement, Mount, Unavailable

TEMPORARY = Path("/tmp")
# Sockets live in /run and /tmp, and a read-only mount would not keep a command from connecting to them.
_KEPT_FROM_RUN = ("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_HOLDER = Path(__file__).with_name("holder.py")


class Bubblewrap:
    name = "bubblewrap"
    temporary_folder = TEMPORARY

    def __init__(self, folder: Path, needed: Iterable[Path], *, network: bool) -> None:
        """`folder` is for the sandbox's own files. Commands must be able to read `needed`, even under /tmp."""
        program = shutil.which("bwrap")
        if not program:
            raise Unavailable("bubblewrap is not installed: install it, as with `sudo apt install bubblewrap`")
        self.has_private_loopback = not network
        self.private_temporary = folder / "tmp"
        self.private_temporary.mkdir(exist_ok=True)
        self.shown_from_temporary = _folders_in_temporary(needed)
        self.advice = _advice()
        self._program = program
        self._namespaces = SharedNamespaces(private_network=not network)
        self._empty_file = folder / "empty"
        self._empty_file.touch()

    @property
    def keeps_background_commands(self) -> bool:
        return self._namespaces.are_possible

    @property
    def sees_a_command_running(self) -> bool:
        return self._namespaces.are_in_use

    def shell_words(self, confinement: Confinement, mount: Mount | None = None, start: Path | None = None) -> str:
        entering = self._namespaces.words_to_enter()
        # Without --cap-drop, root could simply mount everything writable again.
        words = [*entering, self._program, "--unshare-user", "--unshare-ipc", "--cap-drop", "ALL"]
        if not (entering and confinement.may_linger):
            words += ["--unshare-pid", "--die-with-parent"]
        if self.has_private_loopback and not entering:
            words.append("--unshare-net")
        words += self._system_mounts()
        mounts = [(path, path, access) for path, access in confinement.outermost_first()]
        if mount:
            mounts += [(path, place, access) for path, _, access in mounts for place in mount.elsewhere(path)]
        hidden_folders = []
        for path, place, access in mounts:
            if access is Access.WRITE:
                words += ["--bind-try", str(path), str(place)]
            elif access is Access.READ:
                words += ["--ro-bind-try", str(path), str(place)]
            elif path.is_dir():
                words += ["--tmpfs", str(place)]
                hidden_folders.append(place)
            elif path.exists():
                words += ["--ro-bind", str(self._empty_file), str(place)]
        if mount:
            words += _git_mounts(mount, "--ro-bind")
        for place in hidden_folders:  # last, since a mount inside one has to make its mount point
            words += ["--remount-ro", str(place)]
        return _starting_in(words, start)

    def mounting_words(self, mount: Mount, start: Path | None) -> str:
        """Return the shell text that shows a command the mount, and confines it in no other way."""
        words = [self._program, "--unshare-user", "--dev-bind", "/", "/"]
        for place in mount.places:
            words += ["--bind", str(mount.copy), str(place)]
        return _starting_in([*words, *_git_mounts(mount, "--bind")], start)

    def stop_background_commands(self) -> bool:
        if self._namespaces.are_in_use:
            self._namespaces.close()
        return True

    def close(self) -> None:
        self._namespaces.close()

    def _system_mounts(self) -> list[str]:
        words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        words += ["--bind", str(self.private_temporary), str(TEMPORARY)]
        for folder in ("/run", "/var/tmp"):
            if os.path.isdir(folder):
                words += ["--tmpfs", os.path.realpath(folder)]
        for kept in _KEPT_FROM_RUN:
            place = kept if kept.startswith("/run/") else os.path.realpath(kept)
            if place.startswith("/run/"):
                words += ["--ro-bind-try", place, place]
        for shown in self.shown_from_temporary:
            words += ["--ro-bind-try", str(shown), str(shown)]
        return words


def _git_mounts(mount: Mount, bind: str) -> list[str]:
    if not (mount.git_dirs and mount.pointer):
        return []
    words = [bind, *map(str, mount.git_dirs)]
    path, replacement = mount.pointer
    for root in (mount.copy, *mount.places):
        words += ["--ro-bind", str(replacement), str(root / path)]
    return words


def _starting_in(words: list[str], folder: Path | None) -> str:
    start = shlex.quote(str(folder)) if folder else '"$PWD"'
    return f"{shlex.join(words)} --chdir {start} --"


def _folders_in_temporary(needed: Iterable[Path]) -> list[Path]:
    """Return the entries of the real /tmp that hold something that commands need, such as a toolchain."""
    on_path = [Path(entry) for entry in os.get_exec_path()]
    folders = set()
    for path in (*needed, *on_path, Path.home(), Path(sys.prefix), Path(sys.base_prefix), Path(__file__)):
        real = path.resolve()
        if TEMPORARY in real.parents:
            folders.add(TEMPORARY / real.relative_to(TEMPORARY).parts[0])
    return sorted(folders)


def _advice() -> str:
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        return "AppArmor restricts user namespaces here; docs/safety.md has the profile to install"
    return "it needs user namespaces, which a container or the kernel's settings may forbid (see docs/safety.md)"


class SharedNamespaces:
    """The network and the process table that a run's confined commands share, so one can reach another's server."""

    def __init__(self, *, private_network: bool) -> None:
        self.are_possible = bool(shutil.which("unshare") and shutil.which("nsenter"))
        self._private_network = private_network
        self._holder: subprocess.Popen[bytes] | None = None

    @property
    def are_in_use(self) -> bool:
        """Say whether any process but the holder may be in there."""
        if self._holder is None:
            return False
        processes = Path(f"/proc/{self._holder.pid}/root/proc").glob("[0-9]*")
        return [process.name for process in processes] != ["1"]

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
