"""The files of a project, for looking up the paths in a plan. Nothing outside the project is ever touched."""

import hashlib
import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from planexec.project import Project
from planexec.spelling import one_typo_from
from planexec.store.git import Git

_MOST_FILES_OUTSIDE_GIT = 200_000
_MOST_NAMESAKES = 20
_LONGEST_TYPO = 200
_COMMON_EXTENSIONS = frozenset(
    {"c", "cc", "cpp", "cs", "h", "hh", "hpp", "ex", "exs", "kt", "kts", "py", "pyi", "pyx", "rb", "rs", "sh"}
    | {"cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx", "css", "less", "sass", "scss", "htm", "html"}
    | {"json", "jsonc", "jsonl", "xml", "yaml", "yml", "md", "mdc", "mdx"}
)
_SHORTEST_STEM = 3


def checksum(path: Path | None) -> str:
    """Return a short hash of a file, or "absent"."""
    if path is None or not path.is_file():
        return "absent"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def module_name(path: str) -> str:
    """Return the name by which other files would import this one."""
    folder, _, name = path.rpartition("/")
    stem = name.rpartition(".")[0] or name
    if stem in ("__init__", "index", "mod"):
        return posixpath.basename(folder)
    return stem


class Tree:
    def __init__(self, project: Project) -> None:
        self.root = project.root
        self._project = project
        self._workdir = project.workdir.relative_to(project.root).as_posix()

    @cached_property
    def files(self) -> list[str]:
        """The paths of the files that are tracked or untracked, but not ignored."""
        if self._project.is_git:
            return Git(self.root).not_ignored()
        return list(islice(_walk(self.root), _MOST_FILES_OUTSIDE_GIT))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The paths of files and folders, under their folded last component."""
        index = defaultdict(list)
        seen_folders = set()
        for path in self.files:
            while path:
                folder, _, name = path.rpartition("/")
                index[_fold(name)].append(path)
                if folder in seen_folders:
                    break
                seen_folders.add(folder)
                path = folder
        return dict(index)

    @cached_property
    def _extensions(self) -> set[str]:
        """The common file extensions, and those of this project."""
        in_project = {name.rpartition(".")[2] for name in self._by_name if "." in name}
        return in_project | _COMMON_EXTENSIONS

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        """The paths of files, under their `module_name`."""
        index = defaultdict(list)
        for path in self.files:
            index[module_name(path)].append(path)
        return dict(index)

    def is_a_file_name(self, written: str) -> bool:
        """Tell `a.py` and `src/a.zig` from `config.timeout` and `golang.org/x/time`."""
        folder, _, name = written.rpartition("/")
        _, dot, extension = name.rpartition(".")
        return bool(dot) and (bool(folder) or extension in self._extensions)

    def anchor(self, written: str) -> str | None:
        """Return where a path would be from the root, or None if that is outside the project."""
        path = posixpath.normpath(posixpath.join(self._workdir, written))
        if path == ".." or path.startswith(("../", "/")):
            return None
        return path

    def on_disk(self, path: str) -> Path | None:
        """Return the file or folder, unless it is missing or a link leads outside."""
        place = os.path.join(self.root, path)
        if not os.path.exists(place):
            return None
        real = Path(os.path.realpath(place))
        return real if real.is_relative_to(self.root) else None

    def past_links(self, path: str, *, follow_last: bool) -> str:
        """Return where a path leads, which is where an edit of it is recorded. One that leads outside stays."""
        place = self.root / path
        real = Path(os.path.realpath(place)) if follow_last else Path(os.path.realpath(place.parent), place.name)
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else path

    def find(self, written: str) -> list[str]:
        """Return what a path means: itself, or else whatever ends with it, as in a plan for a sub-project."""
        exact = self._exact(written)
        if exact:
            return [exact]
        tail = _with_composed_accents("/" + "/".join(_parts(written)))
        namesakes = self._by_name.get(_fold(posixpath.basename(tail)), ())
        matches = (path for path in namesakes if _with_composed_accents(f"/{path}").endswith(tail))
        first_matches = islice(matches, _MOST_NAMESAKES)
        # Git still lists a tracked file that has been deleted.
        return [path for path in first_matches if os.path.lexists(os.path.join(self.root, path))]

    def _exact(self, written: str) -> str | None:
        """Return the path if it is there, from the working directory or else from the root."""
        from_workdir = self.anchor(written)
        if not from_workdir:
            return None
        from_root = posixpath.normpath(written)
        for path in dict.fromkeys([from_workdir, from_root]):
            if not path.startswith("..") and self.on_disk(path):
                return path
        return None

    def near_miss(self, written: str) -> str | None:
        """Return a real path that differs from this one by one typo, or only in case or accents."""
        parts = [_fold(part) for part in _parts(written)]
        if not parts or len(written) > _LONGEST_TYPO:
            return None
        for corrected in _corrections(parts, self._by_name):
            tail = "/" + "/".join(corrected)
            for path in self._by_name[corrected[-1]]:
                if _fold(f"/{path}").endswith(tail) and self.on_disk(path):
                    return path
        return None

    def ignored(self, written: Collection[str]) -> set[str]:
        """Return those of the paths that git would ignore, whether or not they are there."""
        as_written = {}
        for path in written:
            anchored = self.anchor(path)
            if anchored and anchored != ".":
                as_written[anchored] = path
        if not as_written or not self._project.is_git:
            return set()
        return {as_written[path] for path in Git(self.root).ignored(as_written)}


def _walk(root: Path) -> Iterator[str]:
    prefix = os.path.join(root, "")
    for folder, _, names in os.walk(root):
        for name in names:
            yield os.path.join(folder, name).removeprefix(prefix)


def _parts(written: str) -> list[str]:
    return [part for part in written.split("/") if part not in ("", ".", "..")]


def _with_composed_accents(path: str) -> str:
    return unicodedata.normalize("NFC", path)


def _fold(name: str) -> str:
    """Return a name without case or accents, which file systems and typists disagree about."""
    if name.isascii():
        return name.lower()
    decomposed = unicodedata.normalize("NFD", name.lower())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _corrections(parts: list[str], real_names: Container[str]) -> Iterator[list[str]]:
    """Yield each way to spell a folded path in real names, by mending one typo at most."""
    unknown = [index for index, part in enumerate(parts) if part not in real_names]
    if len(unknown) > 1:
        return
    if not unknown:
        yield parts
    # A name that exists nowhere must be the one at fault.
    suspects = unknown or range(len(parts))
    for index in suspects:
        similar = [name for name in one_typo_from(parts[index]) if name in real_names]
        for name in sorted(similar):
            if not _is_deliberate(parts[index], name):
                yield [*parts[:index], name, *parts[index + 1 :]]


def _is_deliberate(written: str, real: str) -> bool:
    """Tell whether a name is that of another file, as with `a.ts` beside `a.js`, or `x.py` beside `y.py`."""
    stem, _, extension = written.rpartition(".")
    real_stem, _, real_extension = real.rpartition(".")
    if stem and stem == real_stem:
        return extension != real_extension and extension in _COMMON_EXTENSIONS
    return max(len(stem or written), len(real_stem or real)) < _SHORTEST_STEM
