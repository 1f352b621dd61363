"""The places in a tree from which Claude Code takes commands to run, outside any sandbox."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from planexec.config import claude_files
from planexec.project import Project
from planexec.results import Obstacle


@lru_cache(maxsize=16)
def places_in(tree: Project) -> tuple[Path, ...]:
    mcp_files = [folder / ".mcp.json" for folder in tree.folders]
    return (*claude_files.project_folders(tree), *mcp_files)


def missing(tree: Project) -> list[Path]:
    """Return the places that do not exist. No mount can guard them without leaving a placeholder in the tree."""
    return [path for path in places_in(tree) if not os.path.lexists(path)]


def set_aside(command: str, were_missing: Iterable[Path], tree: Project, folder: Path) -> list[Obstacle]:
    """Move into `folder` whatever a confined command has put in those places. It is kept, as it may be the user's."""
    obstacles = []
    for path in were_missing:
        if os.path.lexists(path):
            kept_in = tempfile.mkdtemp(prefix="set-aside-", dir=folder)
            shutil.move(path, Path(kept_in, path.name))
            obstacles.append(Obstacle(command, f"writing {tree.display(path)} (moved to {kept_in})", "allow"))
    return obstacles
