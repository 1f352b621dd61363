"""Making commands that were meant for the main checkout see a copy of it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from planexec.files import replace_bytes
from planexec.store.worktree import ignored, python_startup
from planexec.store.worktree.installations import is_virtualenv
from planexec.store.worktree.interpreters import FRONT, StandIns
from planexec.store.worktree.shell_paths import PathRewriter
from planexec.store.worktree.shell_text import Edit, Unquoted, edit_command

# These say where the user, the shell and their settings are, even if that is inside the project.
_PERSONAL_VARIABLE = re.compile(r"HOME|PWD|OLDPWD|SHELL|TMPDIR|_|(XDG|GIT|SSH|CLAUDE|ANTHROPIC|PLANEXEC)_.*")
# What is in these was built from the main checkout's code, so it must never stand in for the copy's.
BUILD_FOLDERS = frozenset({"build", "_build", ".build", "dist", "out", "target"})
_PYTHONPATH_ASSIGNMENT = re.compile(r"(?<![\w${])PYTHONPATH=")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})")
_PROGRAM_PATH = re.compile(
    r"""
    (?<![\w.~/*})-])                                                # not in the middle of another path
    (?P<prefix> (?:~|\$HOME|\$\{HOME\})? (?:/[^\s/:;&|<>()`=]+)+ )  # ~/envs/shop
    /bin/ (?P<name>[\w.+-]+)                                        # /bin/python
    """,
    re.VERBOSE,
)


class Redirection:
    """Points commands and their environment at `worktree_root`, which may be any copy of `main_root`.

    `scratch` is a private folder for helper files. It must last, and be readable, while the commands run.
    """

    def __init__(self, main_root: Path, worktree_root: Path, scratch: Path) -> None:
        self._main_root = main_root.resolve()
        self._copy_root = worktree_root.resolve()
        self._startup_folder = scratch.resolve() / "python-startup"
        self._stand_ins = StandIns(self._main_root, self._copy_root, self._startup_folder)

    def command(self, text: str) -> str:
        """Return the shell command with the main checkout's paths changed to the copy's, bar tools that it lacks."""
        rewriter = PathRewriter(self._main_root, self._copy_root, stays=self._is_tool)
        return edit_command(rewriter.rewrite(text), self._keep_python_startup)

    def check(self, text: str) -> str:
        """Return what `command` does, and with a stand-in for each Python that would import the main checkout.

        An executor's command keeps its programs, since the user's permission rules name them.
        """
        return edit_command(self.command(text), self._use_stand_ins)

    def environment(self) -> dict[str, str]:
        """Return the variables to lay over `os.environ`, so that commands find the copy's code."""
        variables = self._moved_variables()
        self._write_python_startup()
        python_path = [str(self._startup_folder)]
        users_python_path = variables.get("PYTHONPATH") or os.environ.get("PYTHONPATH")
        if users_python_path:
            python_path.append(users_python_path)
        variables["PYTHONPATH"] = os.pathsep.join(python_path)
        path = variables.get("PATH") or os.environ.get("PATH", "")
        with_stand_ins = self._stand_ins.search_path(path)
        if with_stand_ins != path:
            variables["PATH"] = with_stand_ins
        variables.update(self._uv_variables(os.environ | variables))
        return variables

    def _moved_variables(self) -> dict[str, str]:
        rewriter = PathRewriter(self._main_root, self._copy_root, stays=self._is_only_in_main)
        variables = {}
        for name, value in os.environ.items():
            if _PERSONAL_VARIABLE.fullmatch(name):
                continue
            entries = [rewriter.rewrite_path(entry) for entry in value.split(os.pathsep)]
            moved = os.pathsep.join(entries)
            if moved != value:
                variables[name] = moved
        return variables

    def _uv_variables(self, environment: dict[str, str]) -> dict[str, str]:
        """Return what keeps `uv run` from installing the copy into a virtualenv of the user's."""
        variables = {}
        if not self._is_in_copy(environment.get("UV_PROJECT_ENVIRONMENT", ".venv")):
            variables["UV_NO_SYNC"] = "1"
        # `uv run --active` would. Other projects keep the variable, since Poetry finds its packages by it.
        is_uv_project = (self._main_root / "uv.lock").exists()
        if is_uv_project and not self._is_in_copy(environment.get("VIRTUAL_ENV", "")):
            variables["VIRTUAL_ENV"] = ""
        return variables

    def _is_in_copy(self, path: str) -> bool:
        return (self._copy_root / path).resolve().is_relative_to(self._copy_root)

    def _is_only_in_main(self, path: str) -> bool:
        """Return whether the copy lacks `path` because it is installed or ignored, and not because it was deleted."""
        if os.path.lexists(self._copy_root / path) or not os.path.exists(self._main_root / path):
            return False
        installation = self._installation_of(path)
        if installation:
            return not os.path.lexists(self._copy_root / installation)
        if BUILD_FOLDERS.intersection(Path(path).parts):
            return False
        return ignored.is_ignored(self._main_root, path)

    def _is_tool(self, path: str) -> bool:
        """Return whether `path` is a program, or a part of an installation, that only the main checkout has."""
        if not self._is_only_in_main(path):
            return False
        original = self._main_root / path
        is_program = original.is_file() and os.access(original, os.X_OK)
        return is_program or self._installation_of(os.path.dirname(path)) is not None

    def _installation_of(self, path: str) -> Path | None:
        """Return the virtualenv, conda environment or `node_modules` that is or holds `path`."""
        for folder in (Path(path), *Path(path).parents)[:-1]:
            original = self._main_root / folder
            if folder.name == "node_modules" or is_virtualenv(original) or os.path.isdir(original / "conda-meta"):
                return folder
        return None

    def _use_stand_ins(self, command: Unquoted) -> Iterator[Edit]:
        for program in _PROGRAM_PATH.finditer(command.text):
            prefix = _HOME.sub(lambda _: str(Path.home()), program["prefix"])
            stand_in = self._stand_ins.of(Path(prefix))
            if stand_in and os.path.lexists(stand_in / FRONT / program["name"]):
                self._write_python_startup()
                yield Edit(*program.span("prefix"), str(stand_in))

    def _keep_python_startup(self, command: Unquoted) -> Iterator[Edit]:
        """Put the start-up folder into any PYTHONPATH that a command sets for itself."""
        for assignment in _PYTHONPATH_ASSIGNMENT.finditer(command.text):
            value = command.text[assignment.end() : command.word_end(assignment.end())]
            if value.startswith(str(self._startup_folder)):
                continue
            self._write_python_startup()
            addition = str(self._startup_folder)
            if value:
                addition += os.pathsep
            yield Edit(assignment.end(), assignment.end(), addition)

    def _write_python_startup(self) -> None:
        files = {
            "roots": os.fsencode(f"{self._main_root}\0{self._copy_root}"),
            "sitecustomize.py": Path(python_startup.__file__).read_bytes(),
        }
        for name, content in files.items():
            file = self._startup_folder / name
            if not file.exists() or file.read_bytes() != content:
                replace_bytes(file, content)
