"""Confinement on macOS. Each kind of rule here is one that Codex CLI or Anthropic's sandbox-runtime uses."""

import json
import shlex
import shutil
import tempfile
from pathlib import Path

from planexec.sandbox.confinement import Access, Confinement, parents_of

_PROGRAM = "/usr/bin/sandbox-exec"
_SHARED_TEMPORARY = Path("/tmp")
_RULES = {
    Access.WRITE: "(allow file-read* file-write* {place})",
    Access.READ: "(allow file-read* {place}) (deny file-write* {place})",
    # Its name and size stay readable, since a tool that cannot `stat` a file in a folder gives up on the folder.
    Access.HIDDEN: "(deny file-read-data file-write* {place})",
}
_BASE_RULES = (
    "(version 1)",
    "(allow default)",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    # These would have a program outside the sandbox act for the command.
    "(deny appleevent-send)",
    "(deny lsopen)",
    "(deny network-outbound)",
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
)
_WITH_NETWORK = ('(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',)
_WITHOUT_NETWORK = (
    '(allow network-outbound (remote ip "localhost:*"))',
    '(deny mach-lookup (global-name "com.apple.SecurityServer"))',  # which TLS needs
)


class Seatbelt:
    name = "Seatbelt"
    advice = "set `sandbox = false` to do without it, and please report this"
    has_private_loopback = False
    keeps_background_commands = True
    sees_a_command_running = False

    def __init__(self, *, network: bool) -> None:
        # Not in the run's folder, since a socket's path may have only 104 bytes.
        self.temporary_folder = Path(tempfile.mkdtemp(prefix="planexec-", dir=_SHARED_TEMPORARY)).resolve()
        self._network = network

    def shell_words(self, confinement: Confinement) -> str:
        words = shlex.join([_PROGRAM, "-p", self.profile(confinement)])
        if self._network:
            return words
        # The JVM otherwise reaches localhost as ::ffff:127.0.0.1, which no rule can name.
        return f'JAVA_TOOL_OPTIONS="-Djava.net.preferIPv4Stack=true ${{JAVA_TOOL_OPTIONS-}}" {words}'

    def stop_background_commands(self) -> bool:
        return False  # they end with the guard of the session that started them

    def close(self) -> None:
        shutil.rmtree(self.temporary_folder, ignore_errors=True)

    def profile(self, confinement: Confinement) -> str:
        """Return the rules in Seatbelt's own language, in which the last one that matches counts."""
        rules = [*_BASE_RULES, *(_WITH_NETWORK if self._network else _WITHOUT_NETWORK)]
        for folder in (_SHARED_TEMPORARY.resolve(), *_users_scratch_folders()):
            rules.append(f"(allow file-write* (subpath {_quoted(folder)}))")
        rules.append(f"(deny file-write* (subpath {_quoted(Path.home().resolve())}))")  # even if it is inside those
        rules.append(_allowing_sockets(self.temporary_folder))
        for path, access in confinement.outermost_first():
            rules.append(_RULES[access].format(place=f"(subpath {_quoted(path)})"))
            if access is Access.WRITE:
                rules.append(_allowing_sockets(path))
        for folder in _folders_around_guarded_paths(confinement):
            rules.append(f"(deny file-write-unlink (literal {_quoted(folder)}))")
        return "\n".join(rules)


def _users_scratch_folders() -> list[Path]:
    """Return `/var/folders/…/T` and, beside it, the cache `C`. Apple's compilers use both, whatever TMPDIR says."""
    temporary = Path(tempfile.gettempdir()).resolve()
    if temporary.name == "T":
        return [temporary, temporary.with_name("C")]
    return [temporary]


def _folders_around_guarded_paths(confinement: Confinement) -> list[Path]:
    """Return those whose renaming would take a path out from under its rule."""
    guarded = [path for path, access in confinement.paths.items() if access is not Access.WRITE]
    return sorted({folder for path in guarded for folder in parents_of(path)})


def _allowing_sockets(folder: Path) -> str:
    return f"(allow network-outbound (remote unix-socket (subpath {_quoted(folder)})))"


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
