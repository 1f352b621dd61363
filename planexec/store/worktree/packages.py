"""Which packages an installation holds. Two that disagree on a version must never be copied into each other."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from planexec.store.worktree.installations import is_virtualenv

Versions = dict[str, str]
"""The version of each package, by its name."""

# left_pad-1.2.dist-info, or left_pad-1.2-py3.11.egg-info
_PYTHON_METADATA = re.compile(r"(?P<name>[^-]+)-(?P<version>.+)\.(?:dist|egg)-info")


def is_installation(folder: Path) -> bool:
    return folder.name == "node_modules" or is_virtualenv(folder)


def find_installations(root: Path) -> list[str]:
    """Return every virtualenv and `node_modules` under `root` that is not inside another."""
    found = []
    for parent, folders, _ in os.walk(root):
        installations = [name for name in folders if is_installation(Path(parent, name))]
        found += [os.path.relpath(Path(parent, name), root) for name in installations]
        folders[:] = [name for name in folders if name != ".git" and name not in installations]
    return found


def installation_of(root: Path, path: str) -> Path | None:
    """Return the outermost installation that holds `path`, from the root."""
    for folder in reversed(Path(path).parents[:-1]):
        if is_installation(root / folder):
            return folder
    return None


def read_versions(installation: Path) -> Versions:
    if installation.name == "node_modules":
        return _node_versions(installation)
    versions = {}
    for entry in installation.glob("lib/*/site-packages/*-info"):
        metadata = _PYTHON_METADATA.fullmatch(entry.name)
        if metadata:
            versions[metadata["name"].lower()] = metadata["version"]
    for library in installation.glob("lib/python*"):
        versions["python"] = library.name
    return versions


def disagreements(installations: Iterable[Versions]) -> list[str]:
    """Return the packages of which the installations hold more than one version."""
    first_seen: Versions = {}
    names = set()
    for versions in installations:
        for name, version in versions.items():
            if first_seen.setdefault(name, version) != version:
                names.add(name)
    return sorted(names)


def would_mix(one: Path, other: Path) -> bool:
    """Return whether two installations hold different versions of some package."""
    return bool(disagreements([read_versions(one), read_versions(other)]))


def _node_versions(folder: Path) -> Versions:
    versions = {}
    for manifest in (*folder.glob("*/package.json"), *folder.glob("@*/*/package.json")):
        package = manifest.parent
        if not package.resolve().is_relative_to(folder.resolve()):
            continue  # a link to the project's own code
        name = str(package.relative_to(folder))
        versions[name] = _version_in(manifest)
        if not package.is_symlink():
            for inner_name, version in _node_versions(package / "node_modules").items():
                versions[f"{name}/node_modules/{inner_name}"] = version
    return versions


def _version_in(manifest: Path) -> str:
    try:
        return str(json.loads(manifest.read_bytes())["version"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""
