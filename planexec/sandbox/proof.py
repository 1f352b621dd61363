"""Shows, in a scratch folder, that a mechanism confines commands on this machine and still lets them work."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planexec.sandbox.confinement import Access, Confinement, Mechanism, Unavailable
from planexec.store.git import Git

_TRIAL = Path(__file__).with_name("trial.py")
_SECONDS = 30


def prove(mechanism: Mechanism, folder: Path, working_tree: Path) -> None:
    """Raise Unavailable unless the trial goes as it must. Nothing is written outside `folder`, which it makes."""
    tree = folder / "tree"
    (tree / "folder/guarded").mkdir(parents=True)
    (folder / "hidden").write_text("secret")
    if not os.access(working_tree, os.W_OK):
        working_tree = tree  # the sandbox is not to blame
    paths = {
        working_tree: Access.WRITE,
        folder: Access.READ,
        folder / "hidden": Access.HIDDEN,
        tree: Access.WRITE,
        tree / ".git": Access.READ,
        tree / "folder": Access.WRITE,
        tree / "folder/guarded": Access.READ,
    }
    Git(tree).run("init", "--quiet", "--template=")
    try:
        with socket.create_server(("127.0.0.1", 0)) as server, _socket_outside() as socket_path:
            port = server.getsockname()[1] if mechanism.has_private_loopback else 0
            arguments = [str(folder), str(working_tree), str(port), socket_path]
            trial = shlex.join([sys.executable, "-I", "-S", str(_TRIAL), *arguments])
            surprises = _run(mechanism, Confinement(paths=paths), f"git status --short >/dev/null && {trial}", tree)
    finally:
        shutil.rmtree(folder)
    if surprises:
        raise Unavailable(f"a command under {mechanism.name} {' and '.join(surprises)}: see docs/safety.md")


@contextmanager
def _socket_outside() -> Iterator[str]:
    """Yield the path of a server. Where localhost is shared, only this can show that connections are limited."""
    with tempfile.TemporaryDirectory(prefix="planexec-", dir="/tmp") as folder:  # the path must be short
        path = f"{folder}/socket"
        with socket.create_server(path, family=socket.AF_UNIX):
            yield path


def _run(mechanism: Mechanism, confinement: Confinement, command: str, cwd: Path) -> list[str]:
    line = f"{mechanism.shell_words(confinement)} /bin/sh -c {shlex.quote(command)}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["TMPDIR"] = str(mechanism.temporary_folder)
    try:
        done = subprocess.run(
            line,
            shell=True,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{mechanism.name} hangs: {mechanism.advice}") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0] or f"exit code {done.returncode}"
        raise Unavailable(f"{mechanism.name} does not work ({complaint}): {mechanism.advice}")
    return done.stdout.splitlines()
