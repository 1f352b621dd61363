"""Making copied virtualenvs and `node_modules` refer to themselves and to the copied code.

Installers write absolute paths. Left as they are, `pip` in the copy would install into the user's virtualenv.
"""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from planexec.files import replace_bytes
from planexec.store.worktree.copying import Copier
from planexec.store.worktree.python_startup import is_in_separate_clone
from planexec.store.worktree.shell_paths import PathRewriter

_MAX_SCRIPT_BYTES = 1_000_000
PYTHON_SHEBANG = re.compile(r"#!(?P<python>/.*/(?:python|pypy)[\w.]*)(?P<options> -.*)?")
# An absolute path as a Python string, such as '/repo/src'.
_PATH_LITERAL = re.compile(r"""(?P<quote>['"])(?P<path>/[^\\\n]*?)(?P=quote)""")
_IMPORT_HOOKS = ("__editable__*.py", "_editable_impl_*.py")
_PATH_FILES = ("*.pth", "*.egg-link")


def is_virtualenv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def editable_paths(site_packages: Path) -> Iterator[str]:
    """Yield the absolute paths from which the editable installs in a folder of packages import."""
    for pattern in (*_PATH_FILES, *_IMPORT_HOOKS):
        for file in site_packages.glob(pattern):
            if not file.is_file() or not os.access(file, os.R_OK):
                continue
            text = os.fsdecode(file.read_bytes()).replace("\0", "")
            yield from (line for line in text.splitlines() if line.startswith("/"))
            yield from (literal["path"] for literal in _PATH_LITERAL.finditer(text))


def long_shebang(python: str, options: str) -> str:
    """Return the first lines of a script that `python` runs, even if its path is long or has a space."""
    # Python reads these lines as a string, and sh as a command.
    return f"#!/bin/sh\n'''exec' {shlex.quote(python)}{options} \"$0\" \"$@\"\n' '''"


def repoint(copier: Copier) -> None:
    """Rewrite the paths in every installation that `copier` has copied."""
    shims = PathRewriter(copier.source_root, copier.target_root)
    for path in copier.copied:
        folder, name = os.path.split(path)
        if name == "pyvenv.cfg":
            _Virtualenv(copier, folder).repoint()
        elif folder.endswith("node_modules/.bin"):
            # npm puts links here, but pnpm writes scripts that set NODE_PATH.
            _edit_lines(copier.target_root / path, shims.rewrite)


class _Virtualenv:
    def __init__(self, copier: Copier, path: str) -> None:
        self._folder = copier.target_root / path

        def is_not_copied(inner: str) -> bool:
            return is_in_separate_clone(inner, str(copier.source_root), str(copier.target_root))

        # The first is needed too, since the user's `.venv` may be a link to a folder elsewhere.
        self._rewriters = [
            PathRewriter(copier.source_root / path, self._folder),
            PathRewriter(copier.source_root, copier.target_root, stays=is_not_copied),
        ]

    def repoint(self) -> None:
        for script in self._folder.glob("bin/*"):
            _edit_lines(script, self._script_line)
        for packages in self._folder.glob("lib/*/site-packages"):
            for pattern in _PATH_FILES:
                for file in packages.glob(pattern):
                    _edit_lines(file, self._path_file_line)
            for pattern in _IMPORT_HOOKS:
                for file in packages.glob(pattern):
                    _edit_lines(file, self._python_line)
            for file in packages.glob("*.dist-info/direct_url.json"):
                _edit_lines(file, self._origin_line)

    def _moved(self, path: str) -> str:
        for rewriter in self._rewriters:
            path = rewriter.rewrite_path(path)
        return path

    def _script_line(self, line: str) -> str:
        shebang = PYTHON_SHEBANG.fullmatch(line)
        if shebang is None:
            for rewriter in self._rewriters:
                line = rewriter.rewrite(line)
            return line
        python = self._moved(shebang["python"])
        if python == shebang["python"]:
            return line
        return long_shebang(python, shebang["options"] or "")

    def _path_file_line(self, line: str) -> str:
        if line.startswith("import"):
            return self._python_line(line)
        return self._moved(line)

    def _python_line(self, line: str) -> str:
        def moved_literal(literal: re.Match[str]) -> str:
            moved = self._moved(literal["path"])
            if moved == literal["path"]:
                return literal[0]
            return ascii(moved)

        return _PATH_LITERAL.sub(moved_literal, line)

    def _origin_line(self, line: str) -> str:
        """Rewrite the URL by which pip and uv know where a package was installed from."""

        def moved_url(url: re.Match[str]) -> str:
            path = unquote(url[1], errors="surrogateescape")
            return json.dumps(Path(self._moved(path)).as_uri())

        return re.sub(r'"file://(/[^"]*)"', moved_url, line)


def _edit_lines(file: Path, edit: Callable[[str], str]) -> None:
    """Pass each line of a text file through `edit`. Programs, and whatever a link leads to, are left alone."""
    if file.resolve() != file or not file.is_file() or file.stat().st_size > _MAX_SCRIPT_BYTES:
        return
    original = file.read_bytes()
    if b"\0" in original:
        return
    lines = os.fsdecode(original).split("\n")
    edited = os.fsencode("\n".join(edit(line) for line in lines))
    if edited != original:
        replace_bytes(file, edited)
