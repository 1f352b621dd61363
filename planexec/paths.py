"""Paths from the root of a working tree, as strings such as `src/app.py`. pathlib is too slow for thousands."""

from collections.abc import Collection, Iterator

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""Folders that their tools make again, so they are neither kept nor protected."""


def parent_folders(path: str) -> Iterator[str]:
    """Yield the folders that hold `path`, nearest first: for `a/b/c`, `a/b`, `a` and `.`."""
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path
    yield "."


def is_within(path: str, folders: Collection[str]) -> bool:
    """Return whether `path` is one of `folders`, or lies inside one. Pass a set if there are many."""
    if path in folders:
        return True
    return any(parent in folders for parent in parent_folders(path))
