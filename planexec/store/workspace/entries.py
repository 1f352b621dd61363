"""Holds each entry of git's index against the disk, to find those that git calls unchanged but cannot give back."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from planexec.store.git import Git, is_submodule


class Inspection(NamedTuple):
    modes: dict[str, int]
    """The mode of each listed file that is on disk."""
    inexact: set[str]
    """The files that are not on disk byte for byte as their blob, whatever git says."""
    submodules: list[str]


def inspect_entries(git: Git, root: Path) -> Inspection:
    """Inspect the entries of the index that `git` is aimed at, whose files are under `root`."""
    blobs = {}
    inexact = set()
    submodules = []
    for entry in git.index_entries():
        if is_submodule(entry.version):
            submodules.append(entry.path)
            continue
        blobs[entry.path] = entry.version.blob
        if not entry.is_plain:
            inexact.add(entry.path)

    with ThreadPoolExecutor() as pool:
        filtered = pool.submit(_filtered, root)
        stored_sizes = pool.submit(_blob_sizes, git, list(blobs.values()))
        modes, sizes = _modes_and_sizes(root, list(blobs))
    inexact.update(filtered.result())
    for path, stored_size in zip(blobs, stored_sizes.result(), strict=True):
        # A file whose line ends git converts looks unchanged to git, but its size gives it away.
        if not stored_size.isdigit() or sizes.get(path) != int(stored_size):
            inexact.add(path)
    return Inspection(modes, inexact, submodules)


def _filtered(root: Path) -> list[str]:
    """Return the files that pass through a filter, such as LFS, on their way into git."""
    return Git(root).paths("ls-files", "-z", "--", ":(exclude,attr:!filter)")


def _blob_sizes(git: Git, blobs: list[str]) -> list[bytes]:
    """Return the size of each blob in digits, or a complaint for one that the repository lacks."""
    asked = "\n".join(blobs).encode()
    return git.run("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked).splitlines()


def _modes_and_sizes(root: Path, paths: list[str]) -> tuple[dict[str, int], dict[str, int]]:
    modes = {}
    sizes = {}
    folder = os.open(root, os.O_RDONLY)  # so that the kernel does not walk down to it for every file
    try:
        for path in paths:
            try:
                found = os.lstat(path, dir_fd=folder)
            except OSError:
                continue
            modes[path] = found.st_mode
            sizes[path] = found.st_size
    finally:
        os.close(folder)
    return modes, sizes
