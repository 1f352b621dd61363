"""The files of a project, for looking up the paths in a plan. Nothing outside the project is ever touched."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import islice
from pathlib import Path

from planexec.project import Project
from planexec.spelling import one_slip_from
from planexec.store.git import Git, nul_separated

_MOST_FILES_OUTSIDE_GIT = 200_000
_EXTENSIONS = {"c", "cc", "cs", "css", "cts", "cjs", "h", "hh", "js", "jsx", "json", "jsonc", "jsonl", "less", "md"}
_EXTENSIONS |= {"mdx", "mdc", "mjs", "mts", "py", "pyi", "pyx", "rb", "rs", "sass", "scss", "sh", "ts", "tsx", "yaml"}
_EXTENSIONS |= {"yml", "xml", "html", "htm", "ex", "exs", "kt", "kts", "cpp", "hpp"}


def _fold(name: str) -> str:
    """Without case or accents, which file systems and typists disagree about."""
    if name.isascii():
        return name.lower()
    return "".join(c for c in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(c))


def _is_deliberate(written: str, real: str) -> bool:
    """`a.ts` beside `a.js`, or `x.py` beside `y.py`, is another file and no slip."""
    (stem, _, extension), (real_stem, _, real_extension) = written.rpartition("."), real.rpartition(".")
    if stem and stem == real_stem:
        return extension != real_extension and extension in _EXTENSIONS
    return max(len(stem or written), len(real_stem or real)) < 3


def module_name(path: str) -> str:
    """The name by which other files would import this one."""
    folder, _, name = path.rpartition("/")
    stem = name.rpartition(".")[0] or name
    return folder.rpartition("/")[2] if stem in ("__init__", "index", "mod") else stem


class Tree:
    def __init__(self, project: Project) -> None:
        self.root, self._project = project.root, project
        self._workdir = project.workdir.relative_to(project.root).as_posix()

    @cached_property
    def files(self) -> list[str]:
        """Tracked and untracked, but not ignored."""
        if self._project.is_git:
            return Git(self.root).paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        walk = (os.path.join(parent, name) for parent, _, names in os.walk(self.root) for name in names)
        return [path[len(str(self.root)) + 1 :] for path in islice(walk, _MOST_FILES_OUTSIDE_GIT)]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Files and folders, under their folded last component."""
        index, folders = defaultdict(list), set()
        for path in self.files:
            while path:
                folder, _, name = path.rpartition("/")
                index[_fold(name)].append(path)
                if folder in folders:
                    break
                folders.add(path := folder)
        return dict(index)

    @cached_property
    def extensions(self) -> set[str]:
        return _EXTENSIONS | {name.rpartition(".")[2] for name in self._by_name if "." in name}

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.files:
            index[module_name(path)].append(path)
        return dict(index)

    def anchor(self, written: str) -> str | None:
        """Where a path would be from the root, or None if that is outside the project."""
        path = posixpath.normpath(posixpath.join(self._workdir, written))
        return None if path.startswith(("../", "/")) or path == ".." else path

    def on_disk(self, path: str) -> Path | None:
        """The file or folder, unless it is missing or a link leads outside."""
        place = os.path.join(self.root, path)
        if not os.path.exists(place):
            return None
        real = Path(os.path.realpath(place))
        return real if real.is_relative_to(self.root) else None

    def _exact(self, written: str) -> str | None:
        anchored = self.anchor(written)
        candidates = dict.fromkeys([anchored, posixpath.normpath(written)]) if anchored else ()
        return next((path for path in candidates if path and not path.startswith("..") and self.on_disk(path)), None)

    def find(self, written: str) -> list[str]:
        """What a path means: itself, or else whatever ends with it, as in a plan for a sub-project."""
        if exact := self._exact(written):
            return [exact]
        tail = unicodedata.normalize("NFC", "/" + "/".join(_parts(written)))
        namesakes = self._by_name.get(_fold(tail.rpartition("/")[2]), ())
        matches = (path for path in namesakes if unicodedata.normalize("NFC", f"/{path}").endswith(tail))
        return [path for path in islice(matches, 20) if os.path.lexists(os.path.join(self.root, path))]

    def near_miss(self, written: str) -> str | None:
        """A real path that is one slip of the keyboard away."""
        if not (parts := [_fold(part) for part in _parts(written)]) or len(written) > 200:
            return None
        names = self._by_name.keys()
        # A name that exists nowhere must be the one at fault.
        strangers = [index for index, part in enumerate(parts) if part not in names]
        candidates = [] if strangers else [parts]
        for index in () if len(strangers) > 1 else strangers or range(len(parts)):
            spellings = sorted(name for name in one_slip_from(parts[index]) if name in names)
            usable = (name for name in spellings if not _is_deliberate(parts[index], name))
            candidates += [[*parts[:index], name, *parts[index + 1 :]] for name in usable]
        for candidate in candidates:
            tail = "/" + "/".join(candidate)
            for path in self._by_name[candidate[-1]]:
                if _fold(f"/{path}").endswith(tail) and self.on_disk(path):
                    return path
        return None

    def ignored(self, written: Collection[str]) -> set[str]:
        anchored = {anchor: path for path in written if (anchor := self.anchor(path)) and anchor != "."}
        if not (anchored and self._project.is_git):
            return set()
        # Git gives up, with 128, at a path through a link or a submodule; what it found by then still holds.
        asked = ("check-ignore", "--no-index", "-z", "--stdin")
        found = Git(self.root).paths(*asked, stdin=nul_separated(anchored), ok=(0, 1, 128))
        return {anchored[path] for path in found if path in anchored}


def _parts(written: str) -> list[str]:
    return [part for part in written.split("/") if part not in ("", ".", "..")]
