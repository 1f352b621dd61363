"""The little that points commands at a copy of the tree, where it cannot be mounted at the tree's own path.

It misses much, such as a path inside a script. Whoever relies on a copy therefore tests that checks see it.
"""

import os
import re
import shlex
from pathlib import Path

from planexec.files import replace_bytes
from planexec.paths import VIRTUALENV_MARK
from planexec.store.copies import python_startup

# These say where the user, the shell and their settings are, even if that is inside the project.
_PERSONAL_VARIABLE = re.compile(r"HOME|PWD|OLDPWD|SHELL|TMPDIR|_|(XDG|GIT|SSH|CLAUDE|ANTHROPIC|PLANEXEC)_.*")
_FILES_THAT_NAME_THE_TREE = ("*.pth", "*.egg-link", "_*editable*.py", "*.dist-info/direct_url.json")
_LARGEST_SCRIPT = 1_000_000
_PYTHON_SHEBANG = re.compile(r"\A#!(?P<python>/.*/(?:python|pypy)[\w.]*)(?P<options> -.*)?$", re.MULTILINE)


def redirect_command(command: str, original: Path, copy: Path) -> str:
    """Replace the original's path wherever a shell command spells it out."""

    def replacement(found: re.Match[str]) -> str:
        before = command[: found.start()]
        is_quoted = before.count('"') % 2 or before.count("'") % 2
        return str(copy) if is_quoted else shlex.quote(str(copy))

    spellings = [str(original), str(original).replace(" ", "\\ ")]
    if Path.home() in original.parents:
        spellings += [f"{home}/{original.relative_to(Path.home())}" for home in ("~", "$HOME")]
    return _whole_path(*spellings).sub(replacement, command)


def redirect_environment(original: Path, copy: Path, scratch: Path) -> dict[str, str]:
    """Return the variables that name the original, and what makes an editable install import from the copy.

    `scratch` is a folder that lasts while the commands run.
    """
    pattern = _whole_path(str(original))
    variables = {}
    for name, value in os.environ.items():
        if pattern.search(value) and not _PERSONAL_VARIABLE.fullmatch(name):
            variables[name] = pattern.sub(lambda _: str(copy), value)

    replace_bytes(scratch / "roots", os.fsencode(f"{original}\0{copy}"))
    replace_bytes(scratch / "sitecustomize.py", Path(python_startup.__file__).read_bytes())
    users_path = (os.environ | variables).get("PYTHONPATH")
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), users_path]))
    return variables


def sparing_outside_builds(original: Path, copy: Path) -> dict[str, str]:
    """Return the variables that keep uv and Cargo from building the copy into the user's folders outside the tree."""

    def is_outside(name: str) -> bool:
        place = (copy / os.environ.get(name, "")).resolve()
        return not (place.is_relative_to(copy) or place.is_relative_to(original))

    variables = {}
    if is_outside("UV_PROJECT_ENVIRONMENT"):
        variables["UV_NO_SYNC"] = "1"
    # `uv run --active` would. Other projects keep the variable, since Poetry finds its packages by it.
    if is_outside("VIRTUAL_ENV") and (copy / "uv.lock").exists():
        variables["VIRTUAL_ENV"] = ""
    if is_outside("CARGO_TARGET_DIR"):
        variables["CARGO_TARGET_DIR"] = str(copy / "target")
    return variables


def repoint_packages(original: Path, copy: Path, installations: list[str]) -> None:
    """Make the copy's installed packages name the copy. Otherwise its `pip` would install into the user's own."""
    for path in installations:
        folder = copy / path
        files = list(folder.glob(".bin/*"))  # npm puts links here, but pnpm writes scripts
        if (folder / VIRTUALENV_MARK).exists():
            files = list(folder.glob("bin/*"))
            for pattern in _FILES_THAT_NAME_THE_TREE:
                files += folder.glob(f"lib/*/site-packages/{pattern}")
        # The user's own may be a link to a folder elsewhere.
        moves = {str((original / path).resolve()): str(folder), str(original): str(copy)}
        for file in files:
            _repoint_file(file, moves)


def _repoint_file(file: Path, moves: dict[str, str]) -> None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
        return
    text = os.fsdecode(file.read_bytes())
    moved = _whole_path(*moves).sub(lambda found: moves[found[0]], text)
    if moved != text and "\0" not in text:
        replace_bytes(file, os.fsencode(_PYTHON_SHEBANG.sub(_long_shebang, moved)))


def _long_shebang(shebang: re.Match[str]) -> str:
    """Return first lines that work even if the interpreter's path is long or has a space."""
    # Python reads these lines as a string, and sh as a command.
    return f"#!/bin/sh\n'''exec' {shlex.quote(shebang['python'])}{shebang['options'] or ''} \"$0\" \"$@\"\n' '''"


def _whole_path(*spellings: str) -> re.Pattern[str]:
    """Match these paths, but not as the start of a longer name or the end of a longer path."""
    either = "|".join(map(re.escape, spellings))
    return re.compile(rf"(?:(?<![\w.~/-])|(?<=\s-\w)|(?<=file://))(?:{either})(?![\w.+-])")
