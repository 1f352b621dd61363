"""The files that the user's `Read(...)` and `Edit(...)` deny rules name."""

import glob
import re
from pathlib import Path

from planexec.config import claude_files
from planexec.project import Project, claude_home
from planexec.sandbox.places import existing


def denied_to(tool: str, origin: Project, tree: Project) -> list[Path]:
    """Return what the settings of `origin` deny to `tool`, there and in `tree`, which may be a copy of it."""
    found: list[Path] = []
    for file, settings in claude_files.all_settings(origin).items():
        for rule in claude_files.rules(settings, "deny"):
            named = re.fullmatch(rf"{tool}\((.+)\)", rule.strip())
            if named:
                found += _matches(named[1], file, origin)
    in_copy = [tree.root / path.relative_to(origin.root) for path in found if path.is_relative_to(origin.root)]
    return existing([*found, *in_copy])


def _matches(pattern: str, settings_file: Path, project: Project) -> list[Path]:
    folder, relative = _anchor(pattern, settings_file, project)
    relative = relative.removesuffix("/**").removesuffix("/")
    if relative in ("", "**"):
        return [folder]
    if relative.startswith("**") and not folder.is_relative_to(project.root):
        folder = project.root  # a search of the whole disk or home would take minutes
    names = glob.glob(relative, root_dir=folder, recursive=True, include_hidden=True)
    return [folder / name for name in names]


def _anchor(pattern: str, settings_file: Path, project: Project) -> tuple[Path, str]:
    """Return the folder that a rule's pattern starts from, and the rest of the pattern."""
    if pattern.startswith("//"):
        return Path("/"), pattern[2:]
    if pattern.startswith("~/"):
        return Path.home(), pattern[2:]
    if pattern.startswith("/"):
        is_users = settings_file.parent == claude_home()
        return (settings_file.parent if is_users else settings_file.parent.parent), pattern[1:]
    if "/" in pattern.removesuffix("/"):
        return project.workdir, pattern.removeprefix("./")
    return project.workdir, f"**/{pattern}"  # as in .gitignore, a bare name matches at any depth
