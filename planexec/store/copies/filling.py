"""Fills a folder with all of a working tree.

It goes in two halves, since evidence takes them at different times: the output, which is all that git ignores bar
installed packages, and the rest.
"""

import math
import os
from pathlib import Path

from planexec.paths import CACHES, Kind, ignored_roots, kind_of
from planexec.project import Project, own_records_in
from planexec.store.copies.copying import Copier
from planexec.store.git import Git
from planexec.store.worktree import submodules

MOST_OUTPUT_BYTES = 2_000_000_000
INCLUDE_FILE = ".worktreeinclude"


def copy_output(source: Project, git: Git, target: Path, *, changed_before: float = math.inf) -> list[str]:
    """Copy the output, the smallest first. Return what did not fit, bar what tools rebuild."""
    root = source.root
    copier = Copier(root, target, skipped=own_records_in(root), changed_before=changed_before)
    output = {path: kind for path, kind in ignored_paths(root, git).items() if kind is not Kind.PACKAGES}
    # Python trusts its cache by the second and the size.
    sizes = {path: _size_of(f"{root}/{path}") for path in output if os.path.basename(path) not in CACHES}
    left_out = []
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if total > MOST_OUTPUT_BYTES:
            left_out.append(path)
        elif output[path] is Kind.SECRET:
            copier.copy_content(path)  # it is often a link to a file that several trees share
        else:
            copier.copy(path)

    if left_out and (root / INCLUDE_FILE).is_file():
        for path in git.paths("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"):
            copier.copy(path.removesuffix("/"))
    return [path for path in sorted(left_out) if output[path] is Kind.OTHER and not os.path.lexists(target / path)]


def copy_the_rest(source: Project, git: Git, target: Path) -> None:
    """Copy the files that git does not ignore, the installed packages and the submodules' history, but not `.git`."""
    root = source.root
    ignored = ignored_paths(root, git)
    inner_repositories = submodules.initialised(root) if source.is_git else []
    git_folders = {".git", *(f"{submodule}/.git" for submodule in inner_repositories)}
    Copier(root, target, skipped={*ignored, *git_folders, *own_records_in(root)}).copy_everything()
    for path, kind in ignored.items():
        if kind is Kind.PACKAGES:
            Copier(root, target).copy_content(path)  # through a link, an install would reach the user's own
    for submodule in inner_repositories:
        submodules.copy_history(root / submodule, target / submodule)


def ignored_paths(root: Path, git: Git) -> dict[str, Kind]:
    """Return the outermost files and folders that git ignores."""
    entries = git.status("--ignored=matching", "--ignore-submodules=all").ignored
    return {path: kind_of(root, path) for path in ignored_roots(entries)}


def _size_of(place: str) -> int:
    """Return the bytes in a file or a folder, or any number past the limit."""
    try:
        if os.path.islink(place) or not os.path.isdir(place):
            return os.lstat(place).st_size
        total = 0
        for name in os.listdir(place):
            total += _size_of(f"{place}/{name}")
            if total > MOST_OUTPUT_BYTES:
                break
    except OSError:
        return 0
    return total


def installed_packages(root: Path, git: Git) -> list[str]:
    return sorted(path for path, kind in ignored_paths(root, git).items() if kind is Kind.PACKAGES)
