"""Paths from the root of a working tree, as strings such as `src/app.py`, and what the ignored ones are.

pathlib is too slow for thousands of them.
"""

import enum
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""What tools rebuild, whether or not git ignores it."""
NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp")
"""What tools rebuild inside `node_modules`."""
VIRTUALENV_MARK = "pyvenv.cfg"
_FOLDER_MARKS = (VIRTUALENV_MARK, "CACHEDIR.TAG", "CMakeCache.txt", "build.ninja")
"""Files by which a tool claims a whole folder."""

_SECRET = re.compile(
    r"""
      \.env (?!.*\.(?:example|sample|template)$) (?:[._-].*)? | .*\.env | \.envrc | \.dev\.vars
    | \.npmrc | \.netrc | \.pypirc | id_(?:rsa|ecdsa|ed25519)
    | .*\.(?:pem|key|p12|pfx|jks|keystore|tfvars|tfstate)
    | \.?(?:secrets?|credentials) (?:\.(?:json|ya?ml|toml|txt|ini))?
    """,
    re.VERBOSE,
)
_SOURCE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|[ch]|cc|[ch]pp|java|kt|scala|cs|swift|rb|php|lua|pl|exs?|zig|dart|hs|ml)$"
)
_PACKAGE_FOLDERS = ("node_modules", ".venv")
_PACKAGE_MARKS = (VIRTUALENV_MARK, "conda-meta")
_REBUILT_NAMES = {
    *CACHES,
    *(".cache", ".hypothesis", ".tox", ".nox", ".coverage", "htmlcov"),
    *(".next", ".nuxt", ".turbo", ".nyc_output", ".eslintcache"),
    *(".gradle", ".DS_Store"),
}
_REBUILT_ENDINGS = (".egg-info", ".pyc", ".o", ".class", ".tsbuildinfo", ".pid", ".swp")
_BUILD_FILES = {
    "build": ("../build.gradle", "../build.gradle.kts"),
    "target": ("../Cargo.toml", "../pom.xml", "../build.sbt"),
}
"""What lies beside a folder of this name if it is a build tool's own."""


class Kind(enum.Enum):
    """What an ignored file or folder is."""

    SECRET = enum.auto()
    PACKAGES = enum.auto()
    """Installed ones, which it takes the network to get back."""
    REBUILT = enum.auto()
    OTHER = enum.auto()
    """It could be anything. So could `dist` or `build`, unless a tool has marked it as its own."""


def kind_of(root: Path, path: str) -> Kind:
    """Return what an ignored path is, going by its own name and contents and not by the folders above it."""
    name = path.rpartition("/")[2]
    if _SECRET.fullmatch(name):
        return Kind.SECRET
    if name in _REBUILT_NAMES or name.endswith(_REBUILT_ENDINGS):
        return Kind.REBUILT
    if name in _PACKAGE_FOLDERS:
        return Kind.PACKAGES
    place = f"{root}/{path}"
    if not os.path.isdir(place):
        return Kind.OTHER
    if _holds_any(place, _PACKAGE_MARKS):
        return Kind.PACKAGES
    if is_marked_by_a_tool(place) or _holds_any(place, _BUILD_FILES.get(name, ())):
        return Kind.REBUILT
    return Kind.OTHER


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_marked_by_a_tool(folder: str) -> bool:
    return _holds_any(folder, _FOLDER_MARKS)


def _holds_any(folder: str, names: Collection[str]) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in names)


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


def outermost(paths: Collection[str]) -> set[str]:
    """Return the paths that lie inside none of the others."""
    return {path for path in paths if not any(parent in paths for parent in parent_folders(path))}


def is_in_inner_repository(root: Path, path: str) -> bool:
    """Say whether a submodule, or another repository inside the tree, holds `path`."""
    return any(os.path.exists(f"{root}/{folder}/.git") for folder in parent_folders(path) if folder != ".")


def marked_folders(ignored_files: Collection[str]) -> set[str]:
    """Return the folders that a tool has marked, and that ignore themselves. Git lists what is in those."""
    marked = {os.path.dirname(path) for path in ignored_files if os.path.basename(path) in _FOLDER_MARKS}
    ignoring_themselves = {os.path.dirname(path) for path in ignored_files if path.endswith("/.gitignore")}
    return marked & ignoring_themselves


def ignored_roots(entries: Collection[str]) -> set[str]:
    """Return the outermost ignored files and folders, given the ignored entries of `git status`."""
    return outermost({entry.removesuffix("/") for entry in entries} | marked_folders(entries))
