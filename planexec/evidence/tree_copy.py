"""A throw-away copy of the working tree, which becomes each of the further trees in turn. Its methods block."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from planexec.changes import Version
from planexec.errors import Invalid
from planexec.evidence import left_out, own_repository
from planexec.evidence.sides import Overlay
from planexec.project import Project
from planexec.store.git import Git
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.writer import write_file
from planexec.store.worktree import ignored, installations, submodules
from planexec.store.worktree.copying import Copier, delete, is_behind_link

_Stamp = tuple[int, int, int]
"""A file's mode, size and time of last change. A folder has only its mode."""


class TreeCopy:
    """`folder` is outside the working tree, and is this copy's alone: whatever a kill left in it is deleted.

    `needed` are paths to copy even if git ignores them.
    """

    def __init__(self, blobs: Blobs, folder: Path, needed: Collection[str] = ()) -> None:
        self._blobs = blobs
        self._source = blobs.project
        self._folder = folder.resolve()
        # Some tools name the project after its folder.
        self._root = self._folder / "tree" / self._source.root.name
        self._needed = needed
        self._stamps: dict[str, _Stamp] = {}
        self._project_files: set[str] = set()
        self._overlaid: set[str] = set()

    def show(self, overlay: Overlay, ignored_files: Collection[str] = ()) -> Project:
        """Make the copy the working tree with `overlay` on it, and with nothing that an earlier check wrote.

        It gets `ignored_files` too, until the next call.
        """
        if not self._stamps or not self._clean():
            self._fill()
        # All go before any comes, since a file may take the place of a folder.
        for path in overlay:
            self._delete(path)
        for path, version in overlay.items():
            if version:
                self._write(path, version)
        self._overlaid = set(overlay)
        left_out.copy(Copier(self._source.root, self._root), ignored_files)
        return self._project()

    def lacking(self) -> list[str]:
        """Return the working tree's files that the copy was not given, and that no check has since made in it."""
        paths = left_out.find(self._source.root, self._root)
        return [path for path in paths if path not in self._overlaid and path not in self._stamps]

    def remove(self) -> None:
        delete(self._folder)
        self._stamps = {}

    def _fill(self) -> None:
        self.remove()
        self._folder.mkdir(mode=0o700, parents=True)
        self._root.mkdir(parents=True)
        copier = Copier(self._source.root, self._root)
        if self._source.is_git:
            self._copy_repository(copier)
        else:
            for name in os.listdir(self._source.root):
                copier.copy(name)
            installations.repoint(copier)
            self._project_files = set(self._needed)
        self._stamps = dict(self._walk())

    def _copy_repository(self, copier: Copier) -> None:
        root = self._source.root
        own_repository.create(root, self._root)
        inner_repositories = submodules.initialised(root)
        listed = Git(root).not_ignored()
        self._project_files = set(listed).difference(inner_repositories)
        copier.copy_all(path.removesuffix("/") for path in sorted(self._project_files))
        for submodule in inner_repositories:
            submodules.copy(copier, submodule)
        ignored.copy_usual(copier, [".", *inner_repositories])
        unlisted = [path for path in self._needed if path not in self._project_files]
        ignored.copy_named(Copier(root, self._root), unlisted)

    def _clean(self) -> bool:
        """Take back the last overlay and all that checks wrote. Return False if only a new copy will do."""
        stamps = dict(self._walk())
        for path in sorted(stamps.keys() - self._stamps.keys()):
            self._delete(path)
        damaged = {path for path, stamp in self._stamps.items() if stamps.get(path) != stamp}
        restorable = self._project_files | self._overlaid
        # An installed package would have to be pointed at the copy again.
        if any(path not in restorable and not self._is_cache_or_folder(path) for path in damaged):
            return False

        copier = Copier(self._source.root, self._root)
        for path in sorted(damaged & restorable):
            self._delete(path)
            copier.copy(path)
            # A cache outside the tree must not take it for older than what was built from the overlay.
            if os.path.lexists(self._root / path):
                os.utime(self._root / path, follow_symlinks=False)
        self._stamps = dict(self._walk())
        return True

    def _is_cache_or_folder(self, path: str) -> bool:
        return "__pycache__" in path or ".cache/" in path or (self._source.root / path).is_dir()

    def _walk(self, folder: str = "") -> Iterator[tuple[str, _Stamp]]:
        with os.scandir(f"{self._root}/{folder}") as entries:
            found = [(entry.name, entry.stat(follow_symlinks=False), entry) for entry in entries]
        for name, status, entry in found:
            path = folder + name
            if name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield path, (status.st_mode, 0, 0)
                yield from self._walk(f"{path}/")
            else:
                yield path, (status.st_mode, status.st_size, status.st_mtime_ns)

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
            if str(folder.relative_to(self._root)) in self._stamps and path not in self._stamps:
                break
            folder.rmdir()

    def _write(self, path: str, version: Version) -> None:
        if is_behind_link(self._root, path):
            raise Invalid(f"Cannot write {path} in the copy: one of its folders is a link.", "Set `evidence = false`.")
        content = self._blobs.read(version)
        source_prefix = os.fsencode(f"{self._source.root}/")
        if version.is_link and content.startswith(source_prefix):
            content = os.fsencode(f"{self._root}/") + content.removeprefix(source_prefix)
        write_file(str(self._root / path), version.mode, [content])

    def _project(self) -> Project:
        workdir = self._root / self._source.workdir.relative_to(self._source.root)
        workdir.mkdir(parents=True, exist_ok=True)
        project = Project(workdir)
        # The copy of a plain folder may lie inside some other repository.
        project.root = self._root
        project.is_git = self._source.is_git
        return project
