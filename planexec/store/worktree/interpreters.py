"""Stand-ins for the Python installations in which the main checkout is installed as editable.

`python_startup` gets in by PYTHONPATH, which `python -I`, `python -E` and `env -i` all shed. A stand-in is a virtualenv
with no packages of its own, and a `.pth` file that brings in both the original's packages and `python_startup`.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from planexec.files import replace_bytes
from planexec.store.worktree import installations, python_startup
from planexec.store.worktree.copying import delete

FRONT = "front"
"""The folder of a stand-in that has just the programs which start its Python. Others may not work through a link."""

_PYTHON = re.compile(r"python[\d.]*t?")
_SITE_FOLDERS = ("lib/python*/*-packages", "local/lib/python*/*-packages")
_MAX_SHEBANG_BYTES = 4096
_SHIM_SECONDS = 10


class StandIns:
    """Makes each stand-in when it is first needed, inside `startup_folder`. Its methods block."""

    def __init__(self, main_root: Path, copy_root: Path, startup_folder: Path) -> None:
        self._main_root = main_root
        self._copy_root = copy_root
        self._startup_folder = startup_folder
        self._known: dict[Path, Path | None] = {}

    def search_path(self, path: str) -> str:
        """Return a PATH in which each stand-in comes just before its original."""
        entries = []
        for entry in path.split(os.pathsep):
            prefix = self._prefix_behind(entry, path)
            stand_in = self.of(prefix) if prefix else None
            if stand_in:
                entries.append(str(stand_in / FRONT))
            entries.append(entry)
        return os.pathsep.join(entries)

    def of(self, prefix: Path) -> Path | None:
        """Return the stand-in for the installation at `prefix`, or None if it needs none."""
        prefix = Path(os.path.realpath(prefix))
        if prefix not in self._known:
            self._known[prefix] = self._make(prefix) if self._imports_main_checkout(prefix) else None
        return self._known[prefix]

    def _prefix_behind(self, entry: str, path: str) -> Path | None:
        """Return the installation to which an entry of PATH leads."""
        folder = Path(entry)
        if not folder.is_absolute():
            return None
        if folder.name == "bin":
            return folder.parent
        # Only a shim, such as pyenv's, can say what it starts. One that the run could have written is not asked.
        python = folder / "python3"
        is_the_users = not (folder.is_relative_to(self._main_root) or folder.is_relative_to(self._copy_root))
        if is_the_users and shutil.which("python3", path=path) == str(python):
            return _ask_for_prefix(python, self._main_root)
        return None

    def _imports_main_checkout(self, prefix: Path) -> bool:
        if prefix.is_relative_to(self._copy_root) or prefix.is_relative_to(self._startup_folder):
            return False
        if not any(prefix.glob("bin/python*")):
            return False
        for packages in _site_folders(prefix):
            for path in installations.editable_paths(packages):
                if Path(os.path.realpath(path)).is_relative_to(self._main_root):
                    return True
        return False

    def _make(self, prefix: Path) -> Path:
        folder = Path(python_startup.stand_in_for(str(prefix), str(self._startup_folder)))
        _make_programs(prefix, folder)

        is_virtualenv = installations.is_virtualenv(prefix)
        settings = folder / "pyvenv.cfg"
        delete(settings)
        if is_virtualenv:
            settings.symlink_to(prefix / "pyvenv.cfg")
        else:
            settings.write_bytes(os.fsencode(f"home = {prefix}/bin\ninclude-system-site-packages = true\n"))

        for library in prefix.glob("lib/python*"):
            line = f"import site, sys; sys.path.insert(0, {str(self._startup_folder)!a})"
            if is_virtualenv:
                line += f"; site.addsitedir({str(library / 'site-packages')!a})"
            replace_bytes(folder / "lib" / library.name / "site-packages/planexec.pth", f"{line}\n".encode())
        return folder


def _site_folders(prefix: Path) -> Iterator[Path]:
    for pattern in _SITE_FOLDERS:
        yield from prefix.glob(pattern)
    if not installations.is_virtualenv(prefix):
        for library in prefix.glob("lib/python*"):
            yield Path.home() / ".local/lib" / library.name / "site-packages"


def _make_programs(prefix: Path, folder: Path) -> None:
    """Give the stand-in every program of the original, since some are looked for beside `sys.executable`."""
    for name in ("bin", FRONT):
        delete(folder / name)
        (folder / name).mkdir(parents=True)
    for original in (prefix / "bin").iterdir():
        program = folder / "bin" / original.name
        script = _script_in_place_of(original, folder)
        if script:
            program.write_bytes(script)
            program.chmod(0o755)
        else:
            program.symlink_to(original)
        if script or _PYTHON.fullmatch(original.name):
            (folder / FRONT / original.name).symlink_to(program)


def _script_in_place_of(original: Path, folder: Path) -> bytes | None:
    """Return a script that leads to the stand-in's Python, if the original leads to its own."""
    if original.name == "activate" and installations.is_virtualenv(original.parent.parent):
        return os.fsencode(f'. {shlex.quote(str(original))}\nPATH={shlex.quote(str(folder / FRONT))}:"$PATH"\n')
    shebang = installations.PYTHON_SHEBANG.fullmatch(_first_line(original))
    if shebang is None or Path(shebang["python"]).parent.resolve() != original.parent:
        return None
    python = folder / "bin" / Path(shebang["python"]).name
    head = installations.long_shebang(str(python), shebang["options"] or "")
    _, _, body = original.read_bytes().partition(b"\n")
    return os.fsencode(f"{head}\n") + body


def _first_line(file: Path) -> str:
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(_MAX_SHEBANG_BYTES)).removesuffix("\n")


def _ask_for_prefix(python: Path, folder: Path) -> Path | None:
    question = [str(python), "-I", "-c", "import sys; print(sys.prefix)"]
    try:
        answer = subprocess.run(
            question, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SHIM_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return Path(os.fsdecode(answer.stdout).strip())
