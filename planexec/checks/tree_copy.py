"""A throw-away copy of the working tree, which becomes each mix of old and new files in turn. Its methods block.

What was built from later code can make earlier code fail. So the copy has the output from before the executor
started, and goes only forward: to go back, it is made afresh.
"""

import json
import math
import os
import sys
import time
from pathlib import Path

from planexec.changes import Version
from planexec.checks.sides import Overlay, Sides
from planexec.errors import Invalid
from planexec.files import replace_bytes
from planexec.project import Project
from planexec.store.git import Git
from planexec.workspace import whole_copy
from planexec.workspace.blobs import Blobs
from planexec.workspace.copying import Copier, delete, is_behind_link
from planexec.workspace.whole_copy import create_own_repository
from planexec.workspace.writer import write_file


class EarlierOutput:
    """What git ignores in the working tree, bar installed packages, as it was before the work."""

    def __init__(self, blobs: Blobs, folder: Path) -> None:
        self.files = folder / "files"
        self._blobs = blobs
        self._folder = folder
        self._left_out = folder / "left-out.json"

    @property
    def is_kept(self) -> bool:
        return self._left_out.exists()

    def keep(self, *, changed_before: float = math.inf) -> None:
        """Copy it, unless that has been done. Once work has begun, only what is older can be had."""
        if self.is_kept:
            return
        delete(self._folder)
        self.files.mkdir(parents=True)
        project = self._blobs.project
        left_out = whole_copy.copy_output(project, _git_of(self._blobs), self.files, changed_before=changed_before)
        replace_bytes(self._left_out, json.dumps(left_out).encode())

    def left_out(self) -> tuple[str, ...]:
        """Return what was too large to copy."""
        return tuple(json.loads(self._left_out.read_bytes())) if self.is_kept else ()


class TreeCopy:
    """`folder` is outside the working tree, and is this copy's alone: whatever a kill left in it is deleted."""

    def __init__(self, blobs: Blobs, output: EarlierOutput, folder: Path, *, is_mounted: bool) -> None:
        self.output = output
        self._blobs = blobs
        self._source = blobs.project
        self._folder = folder.resolve()
        self._is_mounted = is_mounted
        # Some tools name the project after its folder.
        self._root = self._folder / "tree" / self._source.root.name
        self._shown: Overlay | None = None
        self._has_shown_new_code = False

    def show(self, sides: Sides, overlay: Overlay) -> Project:
        """Make the copy the working tree with `overlay` on it."""
        files = sides.finished | overlay
        original = sides.original
        has_old_code = any(files[path] in (sides.old_code[path], original[path]) for path in sides.old_code)
        if self._shown is None or (has_old_code and self._has_shown_new_code):
            self._fill()
        shown = self._shown or {}
        self._write({path: version for path, version in files.items() if path not in shown or shown[path] != version})
        self._shown = files
        self._has_shown_new_code = not has_old_code
        return self._project()

    def remove(self) -> None:
        delete(self._folder)
        self._shown = None

    def _fill(self) -> None:
        self.remove()
        if not self.output.is_kept:
            raise Invalid("The ignored files could not be copied.", "See whether the disk is full.")
        self._folder.mkdir(mode=0o700, parents=True)
        self._root.mkdir(parents=True)
        git = _git_of(self._blobs)
        if self._source.is_git:
            create_own_repository(self._source.root, self._root)
        whole_copy.copy_the_rest(self._source, git, self._root)
        Copier(self.output.files, self._root).copy_everything()
        if not self._is_mounted:
            packages = whole_copy.installed_packages(self._source.root, git)
            whole_copy.repoint_packages(self._source.root, self._root, packages)

    def _write(self, files: Overlay) -> None:
        if files and sys.platform == "darwin":
            time.sleep(1 - time.time() % 1)  # its make compares whole seconds
        # All go before any comes, since a file may take the place of a folder.
        for path in files:
            self._delete(path)
        for path, version in files.items():
            if version:
                self._write_file(path, version)

    def _delete(self, path: str) -> None:
        if is_behind_link(self._root, path):
            return
        file = self._root / path
        delete(file)
        # Bytecode is trusted by the second and the size.
        if file.suffix == ".py":
            delete(file.with_name("__pycache__"))
        # Python would import an empty folder as a package.
        for folder in file.parents:
            if folder == self._root or not folder.is_dir() or any(folder.iterdir()):
                break
            folder.rmdir()

    def _write_file(self, path: str, version: Version) -> None:
        if is_behind_link(self._root, path):
            raise Invalid(f"Cannot write {path} in the copy: one of its folders is a link.", "Set `evidence = false`.")
        content = self._blobs.pieces(version)
        if version.is_link:
            target = self._blobs.read(version)
            content = iter([target.replace(bytes(self._source.root) + b"/", bytes(self._root) + b"/", 1)])
        write_file(str(self._root / path), version.mode, content)
        # Later than all that was built so far, which the file system's coarser clock may not be.
        now = time.time_ns()
        os.utime(self._root / path, ns=(now, now), follow_symlinks=False)

    def _project(self) -> Project:
        workdir = self._root / self._source.workdir.relative_to(self._source.root)
        workdir.mkdir(parents=True, exist_ok=True)
        project = Project(workdir)
        # The copy of a plain folder may lie inside some other repository.
        project.root = self._root
        project.is_git = self._source.is_git
        return project


def _git_of(blobs: Blobs) -> Git:
    """Return a git that knows what the project ignores, even if it is a plain folder."""
    return Git(blobs.project.root) if blobs.project.is_git else blobs.git()
