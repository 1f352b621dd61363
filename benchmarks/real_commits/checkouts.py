"""Installs a commit's parent once, and puts that same state back at the same path for each case."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.real_commits.commits import Commit, git


@dataclass(frozen=True)
class Checkout:
    commit: Commit
    folder: Path

    @property
    def live(self) -> Path:
        """Return the folder that holds the tree and the home. Installs record its path, so it never moves."""
        return self.folder / "live"

    @property
    def pristine(self) -> Path:
        return self.folder / "pristine"

    @property
    def tree(self) -> Path:
        return self.live / "tree"

    @property
    def home(self) -> Path:
        return self.live / "home"

    @property
    def variables(self) -> dict[str, str]:
        """Return the whole environment of the project's commands."""
        project = self.commit.project
        folders = [str(self.tree / entry) for entry in project.path]
        path = os.pathsep.join([*folders, os.environ["PATH"]])
        return project.environment | {"PATH": path, "HOME": str(self.home)}


def install(checkout: Checkout) -> None:
    """Install the commit's parent and prove the commit, unless that has been done with the same settings."""
    stamp = checkout.folder / "installed.json"
    settings = _settings(checkout)
    if stamp.exists() and stamp.read_bytes() == settings:
        return

    commit = checkout.commit
    print(f"Installing {commit.name}", file=sys.stderr)
    stamp.unlink(missing_ok=True)
    _remove(checkout.live)
    checkout.home.mkdir(parents=True)
    git(checkout.live, "clone", "--quiet", "--no-checkout", commit.project.repository, str(checkout.tree))
    git(checkout.tree, "checkout", "--quiet", "-B", "work", commit.parent)
    if not _succeeds(checkout, commit.project.install):
        raise _unusable(checkout, "`install` fails")

    _copy(checkout.live, checkout.pristine)
    _prove(checkout)
    stamp.write_bytes(settings)


def restore(checkout: Checkout) -> None:
    """Put the tree and the home back as the install left them."""
    _copy(checkout.pristine, checkout.live)
    # Copies have new inodes, so until the index is refreshed git reads every file again for each command.
    git(checkout.tree, "status", "--short")


def _settings(checkout: Checkout) -> bytes:
    """Return everything that an install and its proof depend on."""
    commit = checkout.commit
    project = msgspec.structs.replace(commit.project, commits=[])
    return msgspec.json.encode([str(checkout.live), project, commit.parent, commit.tests])


def _prove(checkout: Checkout) -> None:
    """Refuse a commit unless `verify` passes before it, fails without its fix, and passes with it."""
    commit = checkout.commit
    if not _passes_with(checkout, {}):
        raise _unusable(checkout, "`verify` fails at its parent")
    if _passes_with(checkout, commit.without_fix()):
        raise _unusable(checkout, "`verify` passes without its fix")
    if not _passes_with(checkout, commit.after):
        raise _unusable(checkout, "`verify` fails with the whole commit")


def _passes_with(checkout: Checkout, files: dict[str, str]) -> bool:
    restore(checkout)
    for path, text in files.items():
        file = checkout.tree / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    return _succeeds(checkout, checkout.commit.project.verify)


def _succeeds(checkout: Checkout, command: str) -> bool:
    with _log(checkout).open("w") as log:
        done = subprocess.run(
            ["bash", "-e", "-c", command],
            cwd=checkout.tree,
            env=checkout.variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    return done.returncode == 0


def _log(checkout: Checkout) -> Path:
    return checkout.folder / "last-command.log"


def _unusable(checkout: Checkout, why: str) -> SystemExit:
    return SystemExit(f"{checkout.commit.name} cannot be used: {why}. See {_log(checkout)}")


def _copy(source: Path, target: Path) -> None:
    """Replace `target` with a copy of `source` that keeps the times of its files, which build tools go by."""
    _remove(target)
    subprocess.run(["cp", "-a", source, target], check=True)


def _remove(folder: Path) -> None:
    subprocess.run(["rm", "-rf", folder], check=True)
