"""Works out in which folder of this project a command from someone else's plan is meant to run."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection
from pathlib import Path, PurePosixPath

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
_PERSONAL_PATH = re.compile(r"""(?<![^\s"'=])(?:/(?:Users|home|mnt)/|[A-Z]:[\\/])[^\s"';&|)]*""")
_MANIFEST_OF = {
    **dict.fromkeys(["npm", "npx", "pnpm", "yarn"], "package.json"),
    "cargo": "Cargo.toml",
    "go": "go.mod",
    "flutter": "pubspec.yaml",
    "mvn": "pom.xml",
}
_MANIFESTS = {*_MANIFEST_OF.values(), "pyproject.toml", "requirements.txt"}
_NAMES_A_PLACE = re.compile(r"\bcd |/| (?:--prefix|--cwd|--dir|-C|-p)\b")


def made_local(command: str, project: Project, named: Collection[str]) -> str | None:
    """Return a command that runs in whichever copy of the project it starts in, or None if it cannot.

    `named` are the paths that the plan names.
    """

    def enter_local_folder(cd: re.Match[str]) -> str:
        folder = _in_project(cd["folder"].strip("\"'"), project, named)
        return cd[0] if folder is None else _enter(folder, project)

    local = _OPENING_CD.sub(enter_local_folder, command)
    if any(not os.path.exists(path) for path in _PERSONAL_PATH.findall(local)):
        return None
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


def _in_its_subproject(command: str, project: Project, named: Collection[str]) -> str | None:
    """Move `npm test` to the one package that the plan's files are in, if the project itself is no package."""
    manifest = _MANIFEST_OF.get(command.partition(" ")[0])
    if manifest is None or _NAMES_A_PLACE.search(command.replace("./...", "")):
        return command
    workdir = PurePosixPath(project.workdir.relative_to(project.root))
    if any(_has(str(folder), manifest, project, named) for folder in [workdir, *workdir.parents]):
        return command

    folders: set[str] = set()
    for path in named:
        if ".." not in path:
            folders.update(map(str, PurePosixPath(path).parents))
    packages = [folder for folder in folders if _has(folder, manifest, project, named)]
    if not packages:
        return command  # the plan may be about to start one
    return _enter(packages[0], project) + command if len(packages) == 1 else None


def _has(folder: str, manifest: str, project: Project, named: Collection[str]) -> bool:
    path = posixpath.normpath(posixpath.join(folder, manifest))
    return path in named or os.path.exists(project.root / path)
