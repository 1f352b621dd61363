"""Works out in which folder of this project a command from someone else's plan is meant to run."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection
from itertools import chain
from pathlib import Path, PurePosixPath

from planexec.plans import shell
from planexec.project import Project

_ABSOLUTE = r"(?:[/~]|[A-Za-z]:[\\/])"
# At the start of a command or of a subshell: `cd /home/ann/shop && `, or the same in quotes.
_OPENING_CD = re.compile(
    rf"""
    (?: ^ | (?<=\() | (?<=\(\n) )
    cd [ ] (?P<folder> "{_ABSOLUTE}[^"]*" | '{_ABSOLUTE}[^']*' | {_ABSOLUTE}(?:\\.|[^\s;&])* ) [ ]* (?:&&|;) [ ]*
    """,
    re.VERBOSE,
)
_PERSONAL_PATH = re.compile(r"""(?<![^\s"'=])(?:/(?:Users|home|root|mnt)/|[A-Z]:[\\/])[^\s"';&|)]*""")
# An argument such as /srv/shop/a.py. In quotes it may be a pattern, and under /tmp the command may make it.
_ABSOLUTE_ARGUMENT = re.compile(r"(?<!\S)/(?!tmp/|dev/)[\w.-]+/[\w.-]+/[^\s;&|)]*")
_PYTHON_MANIFESTS = ("pyproject.toml", "requirements.txt")
_MANIFESTS_OF = {
    **dict.fromkeys(["npm", "npx", "pnpm", "yarn"], ("package.json",)),
    **dict.fromkeys(["python", "python3", "pytest", "uv", "poetry"], _PYTHON_MANIFESTS),
    "cargo": ("Cargo.toml",),
    "go": ("go.mod",),
    "flutter": ("pubspec.yaml",),
    "mvn": ("pom.xml",),
}
_MANIFESTS = set(chain.from_iterable(_MANIFESTS_OF.values()))
_CHOOSES_ITS_FOLDER = re.compile(r"\bcd | (?:--prefix|--cwd|--dir|--directory|--project|-C|-p)\b")
# The "src" of `vitest src/a.ts`, and the "shop" of `python -c "from shop.a import b"`.
_FIRST_FOLDER = re.compile(r"(?<=[ =])(?:\./)?(?P<folder>\w[\w.-]*)/|\bfrom (?P<module>\w+)[\w.]* import ")


class CannotRunHere(Exception):
    """A command of a plan cannot run in this project. The message says why."""


def made_local(command: str, project: Project, named: Collection[str]) -> str:
    """Return a command that runs in whichever copy of the project it starts in, or raise CannotRunHere.

    `named` are the paths that the plan names.
    """

    blocks = shell.split_blocks(command)
    if blocks:
        return shell.join_commands([made_local(block, project, named) for block in blocks])

    def enter_local_folder(cd: re.Match[str]) -> str:
        folder = _in_project(cd["folder"].strip("\"'"), project, named)
        return cd[0] if folder is None else _enter(folder, project)

    local = _OPENING_CD.sub(enter_local_folder, command)
    absolute_paths = [*_PERSONAL_PATH.findall(local), *_ABSOLUTE_ARGUMENT.findall(shell.mask_quotes(local))]
    if not all(map(os.path.exists, absolute_paths)):
        raise CannotRunHere("it names a path on another machine")
    return _in_its_subproject(local, project, named)


def _enter(folder: str, project: Project) -> str:
    from_workdir = os.path.relpath(project.root / folder, project.workdir)
    if from_workdir == ".":
        return ""
    return f"cd {shlex.quote(from_workdir)} && "


def _in_project(written: str, project: Project, named: Collection[str]) -> str | None:
    """Return the project's folder that an absolute path on the author's machine means, or None if it is elsewhere."""
    place = Path(os.path.expanduser(written))
    if os.path.isdir(place):
        real = place.resolve()
        if real.is_relative_to(project.root):
            return real.relative_to(project.root).as_posix()
        if not (real / ".git").exists() or real.name != project.root.name:
            return None  # it is no other clone of this project
    if written.startswith("/tmp/"):
        return None

    parts = written.replace("\\", "/").strip("/").split("/")
    for start in range(1, len(parts)):
        folder = posixpath.join(*parts[start:])
        # A package such as `shop/` in the repository `shop` has no manifest of its own.
        is_a_subproject = any(_has(folder, manifest, project, named) for manifest in _MANIFESTS)
        follows_roots_name = parts[start - 1] == project.root.name and os.path.isdir(project.root / folder)
        if is_a_subproject or follows_roots_name:
            return folder
    return "."


def _in_its_subproject(command: str, project: Project, named: Collection[str]) -> str:
    """Move `npm test` to the package that it is meant for, if the project itself is no package."""
    manifests = _MANIFESTS_OF.get(command.lstrip("( ").partition(" ")[0], ())
    if not manifests or _CHOOSES_ITS_FOLDER.search(command):
        return command
    workdir = PurePosixPath(project.workdir.relative_to(project.root))
    if _packages_among([workdir, *workdir.parents], manifests, project, named):
        return command

    folders: set[PurePosixPath] = set()
    for path in named:
        if ".." not in path:
            folders.update(PurePosixPath(path).parents)
    packages = _packages_among(folders, manifests, project, named)

    needed = [found["folder"] or found["module"] for found in _FIRST_FOLDER.finditer(command)]
    if any(os.path.exists(project.workdir / name) for name in needed):
        return command
    if needed or manifests == _PYTHON_MANIFESTS:
        # Python runs without a manifest, so only the folders that a command needs can say where it belongs.
        packages = [package for package in packages if _holds_any(package, needed, project, folders)]

    if not packages:
        return command  # the plan may be about to start one
    if len(packages) > 1:
        raise CannotRunHere("it could be meant for any of several packages")
    return _enter(str(packages[0]), project) + command


def _packages_among(
    folders: Collection[PurePosixPath], manifests: Collection[str], project: Project, named: Collection[str]
) -> list[PurePosixPath]:
    packages = []
    for folder in folders:
        if any(_has(str(folder), manifest, project, named) for manifest in manifests):
            packages.append(folder)
    return packages


def _holds_any(
    package: PurePosixPath, names: Collection[str], project: Project, planned: Collection[PurePosixPath]
) -> bool:
    """Tell whether a package has, or is planned to have, a folder with one of these names."""
    return any(package / name in planned or os.path.exists(project.root / package / name) for name in names)


def _has(folder: str, manifest: str, project: Project, named: Collection[str]) -> bool:
    path = posixpath.normpath(posixpath.join(folder, manifest))
    return path in named or os.path.exists(project.root / path)
