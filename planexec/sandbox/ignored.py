"""Chooses the mounts that keep a confined command from the files of which there is no copy."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from planexec.paths import NODE_CACHES, Kind, outermost, parent_folders

_MOST_MOUNTS_IN_A_FOLDER = 32
"""bubblewrap reads the whole mount table for each mount, so its time grows with the square of their number."""
_MOST_INSTALLATIONS = 8


class Guards(NamedTuple):
    read_only: Sequence[str] = ()
    caches: Sequence[str] = ()
    """Folders inside those that stay writable. They may not be there yet."""


def choose_guards(root: Path, at_risk: Mapping[str, Kind], *, has_network: bool) -> Guards:
    """Guard all that is at risk. Installed packages are not, if they can be fetched again."""
    paths = [path for path in at_risk if not os.path.islink(f"{root}/{path}")]
    precious = _by_whole_folders([path for path in paths if at_risk[path] is not Kind.PACKAGES])
    installations = [] if has_network else [path for path in paths if at_risk[path] is Kind.PACKAGES]
    # A workspace has one for each of its packages, which holds little but links to the one at the top.
    installations.sort(key=lambda path: (path.count("/"), path))
    installations = installations[:_MOST_INSTALLATIONS]
    caches = [f"{path}/{name}" for path in installations if path.endswith("node_modules") for name in NODE_CACHES]
    return Guards([*precious, *installations], caches)


def _by_whole_folders(paths: list[str]) -> list[str]:
    """Put a folder in the place of the paths in it, where those are too many to mount one by one."""
    guarded = set(paths)
    counts = Counter(folder for path in paths for folder in parent_folders(path))
    for folder in sorted(counts, key=len, reverse=True):
        surplus = counts[folder] - 1
        if folder != "." and counts[folder] > _MOST_MOUNTS_IN_A_FOLDER:
            guarded.add(folder)
            counts.subtract(dict.fromkeys(parent_folders(folder), surplus))
    return sorted(outermost(guarded))
