"""Confinement on macOS."""

import json
import shlex
import tempfile
from pathlib import Path

from planexec.sandbox.confinement import Access, Confinement

_PROGRAM = "/usr/bin/sandbox-exec"
_RULES = {
    Access.WRITE: "(allow file-read* file-write* {place})",
    Access.READ: "(allow file-read* {place}) (deny file-write* {place})",
    Access.HIDDEN: "(deny file-read* file-write* {place})",
}


class Seatbelt:
    name = "Seatbelt"
    advice = "set `sandbox = false` to do without it, and please report this"
    has_private_loopback = False
    keeps_background_commands = True

    def __init__(self, *, network: bool) -> None:
        self.temporary_folder = Path(tempfile.gettempdir()).resolve()
        self._network = network

    def shell_words(self, confinement: Confinement) -> str:
        return shlex.join([_PROGRAM, "-p", self.profile(confinement)])

    def stop_background_commands(self) -> None:
        """Do nothing: they end with the guard of the session that started them."""

    def profile(self, confinement: Confinement) -> str:
        """Return the rules in Seatbelt's own language, in which the last one that matches counts."""
        rules = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
        for folder in (Path("/private/tmp"), self.temporary_folder):
            rules.append(f"(allow file-write* {_subpath(folder)})")
        for path, access in confinement.outermost_first():
            rules.append(_RULES[access].format(place=_subpath(path)))

        # These would have a program outside the sandbox act for the command.
        rules += [
            "(deny appleevent-send)",
            "(deny lsopen)",
            '(deny mach-lookup (global-name "com.apple.SecurityServer"))',
        ]
        rules.append("(deny network-outbound)")
        rules.append(f"(allow network-outbound (remote unix-socket {_subpath(self.temporary_folder)}))")
        if self._network:
            rules.append('(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))')
        else:
            rules.append('(allow network-outbound (remote ip "localhost:*"))')
        return "\n".join(rules)


def _subpath(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
