"""Works out from a confined command's output what the sandbox stopped. This explains; it permits nothing."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from planexec.paths import Kind, kind_of
from planexec.policy.commands import rules_for
from planexec.project import Project
from planexec.results import Obstacle
from planexec.sandbox.confinement import Access, Confinement

_NO_NETWORK = re.compile(
    r"network is unreachable|could not resolve host|failure in name resolution|name or service not known"
    r"|nodename nor servname|ENETUNREACH|ENOTFOUND|EAI_AGAIN|dns error|dial (?:tcp|udp).*lookup",
    re.IGNORECASE,
)
_NO_SERVER = re.compile(r"connection refused|ECONNREFUSED|couldn't connect to server", re.IGNORECASE)
_NO_ENGINE = re.compile(r"docker\.sock|podman\.sock|Docker daemon")
_NO_WRITING = re.compile(r"read-only file system|EROFS|resource busy|EBUSY|operation not permitted", re.IGNORECASE)
_QUOTED = re.compile(r"""['"`‘]([^'"`’\n]+)['"`’]""")  # touch: cannot touch 'a b': Read-only file system
_BEFORE_COLON = re.compile(r"([^\s:]+): ")  # bash: line 1: .env: Read-only file system
_WORD = re.compile(r"""[^\s'"`;|&<>()=]+""")
_PORT = re.compile(r"(?::|port |', )(\d{2,5})\b")  # localhost:5432, port 5432 or ('localhost', 5432)
_LONGEST_LINE = 1_000
_MOST_LINES = 20


def find(command: str, output: str, confinement: Confinement, tree: Project, *, has_network: bool) -> list[Obstacle]:
    """Return what stood in the command's way, going by the errors that programs print."""
    found = _hidden_in(command, confinement, tree)
    complaints = [line[:_LONGEST_LINE] for line in output.splitlines() if _NO_WRITING.search(line)]
    for line in complaints[:_MOST_LINES]:
        path = _unwritable_path_in(line, confinement, tree)
        if path:
            found.append(_writing(command, path, tree))
    if _NO_ENGINE.search(output):
        found.append(Obstacle(command, "reaching the container engine", "allow"))
    elif _NO_NETWORK.search(output) and not has_network:
        found.append(Obstacle(command, "reaching the network", "network"))
    elif _NO_SERVER.search(output) and not has_network:
        found.append(_refused_connection(command, output))
    return list(dict.fromkeys(found))


def with_rules(obstacle: Obstacle) -> Obstacle:
    """Return the obstacle with the allow rules for its command, if it takes a rule to admit it."""
    if obstacle.key != "allow":
        return obstacle
    return replace(obstacle, values=rules_for(obstacle.command))


def _refused_connection(command: str, output: str) -> Obstacle:
    """Blame the sandbox for certain only if the port that is named has a server outside it."""
    import psutil  # few runs get here

    named = {int(port) for port in _PORT.findall(f"{command}\n{output}")}
    with suppress(psutil.AccessDenied):
        for connection in psutil.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN and connection.laddr and connection.laddr.port in named:
                return Obstacle(command, f"reaching the server on port {connection.laddr.port}", "network")
    return Obstacle(command, "reaching the server, if that runs outside the sandbox", "network", is_certain=False)


def _hidden_in(command: str, confinement: Confinement, tree: Project) -> list[Obstacle]:
    """Return the hidden files that a command names. They look empty, so its output does not tell."""
    found = []
    for word in _WORD.findall(command[:_LONGEST_LINE]):
        path = _resolve(word, tree)
        if confinement.access_to(path) is Access.HIDDEN:
            found.append(Obstacle(command, f"reading {_display(path, tree)}", None))
    return found


def _unwritable_path_in(line: str, confinement: Confinement, tree: Project) -> Path | None:
    # The last is tried first, since a line starts with the program's name and `mv` names its source first.
    names = [*reversed(_QUOTED.findall(line)), *reversed(_BEFORE_COLON.findall(line))]
    for name in names:
        path = _resolve(name, tree)
        is_plausible = "/" in name or os.path.lexists(path)
        is_pinned = path in confinement.paths and path != tree.root
        if is_plausible and (is_pinned or confinement.access_to(path) is not Access.WRITE):
            return path
    return None


def _writing(command: str, path: Path, tree: Project) -> Obstacle:
    what = f"writing {_display(path, tree)}"
    if ".git" in path.parts:
        return Obstacle(command, what, None)  # the user's index and branches are not an executor's to change
    if {".claude", ".mcp.json"}.intersection(path.parts):
        return Obstacle(command, what, "allow")  # for one command, rather than for all
    if path.is_relative_to(tree.root):
        inner = path.relative_to(tree.root)
        if any(kind_of(tree.root, str(part)) is Kind.PACKAGES for part in (inner, *inner.parents[:-1])):
            return Obstacle(command, "changing installed packages, which could not be fetched again", "network")
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    return Obstacle(command, what, "writable", (_display(nearest, tree),))


def _resolve(name: str, tree: Project) -> Path:
    name = name.replace("\0", "").replace("$HOME", "~")
    return Path(os.path.realpath(tree.workdir / os.path.expanduser(name)))


def _display(path: Path, tree: Project) -> str:
    if path.is_relative_to(Path.home()) and not path.is_relative_to(tree.workdir):
        return str("~" / path.relative_to(Path.home()))
    return tree.display(path)
