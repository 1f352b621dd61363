"""Divides a run's changes into the code and whatever judges it, and says which mixes of old and new are tried."""

import enum
import posixpath
import re
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from planexec.changes import FileChange, Version
from planexec.checks import commands, file_kinds, inline_tests, stand_ins
from planexec.paths import is_source
from planexec.project import Project
from planexec.workspace import merge
from planexec.workspace.blobs import Blobs
from planexec.workspace.worktree import BROKEN

Overlay = dict[str, Version | None]
"""A tree, as the files in which it differs from the working tree. None stands for a file that is not there."""

_TASK_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "package.json")
# A line that brings in another file, or one of the quoted paths in Go's list of imports.
_IMPORT_LINE = re.compile(
    r'^\s*(?:import|from|use|mod|#include|source|\.) .*|.*\b(?:require\(|from [\'"]).*|^\t"[\w./-]+"$', re.MULTILINE
)
_INTERPRETED = r"(?:python[\d.]*|\$\(PYTHON\)|node|ruby|perl|lua|php|sh|bash) (?:-\S+ )*|\./"


class Sides(Struct):
    """Each overlay takes one side of the changes back. A file that holds both code and tests is in two of them."""

    changes: list[FileChange]
    nonsense: Version
    old_code: Overlay = {}
    old_tests: Overlay = {}
    old_unclear: Overlay = {}
    """Files that could be on either side, such as one that the plan does not name."""
    inseparable: list[str] = []
    """Code with old tests inside it that cannot be put back."""
    emptied: Overlay = {}
    """Empty stand-ins for the new files of code that a plan's check names."""

    @property
    def original(self) -> Overlay:
        return {change.path: change.old for change in self.changes}

    @property
    def finished(self) -> Overlay:
        return {change.path: change.new for change in self.changes}

    @property
    def stand_ins(self) -> list[str]:
        """The files of `old_code` that are of our own making."""
        return [change.path for change in self.changes_to(self.old_code) if self.old_code[change.path] != change.old]

    def broken(self, paths: Collection[str], checks: Sequence[str]) -> Overlay:
        """Return an overlay in which these files are nonsense, bar any without which a check would not even start."""
        return {path: self.nonsense for path in paths if commands.can_be_broken(path, checks)}

    def changes_to(self, paths: Collection[str]) -> tuple[FileChange, ...]:
        return tuple(change for change in self.changes if change.path in paths)


def divide(
    changes: Sequence[FileChange],
    blobs: Blobs,
    planned: Collection[str],
    user_checks: Sequence[str],
    plan_checks: Sequence[str],
) -> Sides:
    """Return the sides of `changes`. `planned` is every file that the plan names, changed or not. It blocks."""
    roles = Roles(blobs.project, planned, user_checks, plan_checks)
    divider = _Divider(blobs, roles, merge.as_they_stand(blobs, list(changes)))
    return divider.divide(plan_checks)


class Role(enum.Enum):
    CODE = enum.auto()
    TEST = enum.auto()
    UNCLEAR = enum.auto()


class Roles:
    """Only what the plan sets out to change, and what that imports, is taken for code. It reads files, so it blocks."""

    def __init__(
        self, project: Project, planned: Collection[str], user_checks: Sequence[str], plan_checks: Sequence[str]
    ) -> None:
        self._root = project.root
        self._user_checks = user_checks
        self._plan_checks = plan_checks
        self._tasks = ""
        for folder in project.folders:
            self._tasks += "\n".join(_read(folder / name) for name in _TASK_FILES)
        self._product = self._likeliest_product(planned)
        sources = "\n".join(_read(self._root / path) for path in self._product)
        self._imported = set(re.findall(r"[\w-]+", " ".join(_IMPORT_LINE.findall(sources))))

    def of(self, path: str) -> Role:
        if self._judges(path):
            return Role.TEST
        if path in self._product or file_kinds.is_prose(path):
            return Role.CODE
        is_plain_source = is_source(path) and not self._is_run_by_a_task(path)
        if is_plain_source and (not self._product or self._is_used_by_the_product(path)):
            return Role.CODE
        return Role.UNCLEAR

    def _judges(self, path: str) -> bool:
        if file_kinds.is_test(path) or file_kinds.configures_runner(path) or file_kinds.is_task_file(path):
            return True
        if any(commands.runs(check, path) for check in self._user_checks):
            return True
        # A plan's check, or a task, may as well run the product itself.
        is_run = self._is_run_by_a_task(path) or any(commands.runs(check, path) for check in self._plan_checks)
        return is_run and file_kinds.suggests_checking(path)

    def _likeliest_product(self, planned: Collection[str]) -> set[str]:
        """Return the plan's source files; failing those its scripts; and failing those its data."""
        candidates = {path for path in planned if self._may_be_product(path)}
        sources = {path for path in candidates if is_source(path)}
        scripts = {path for path in candidates if file_kinds.is_script(path)}
        run_by_tasks = {path for path in sources | scripts if self._is_run_by_a_task(path)}
        return sources - run_by_tasks or scripts - run_by_tasks or run_by_tasks or candidates

    def _may_be_product(self, path: str) -> bool:
        is_packaging = file_kinds.is_packaging(path)
        return not (is_packaging or self._judges(path) or file_kinds.is_prose(path) or (self._root / path).is_dir())

    def _is_run_by_a_task(self, path: str) -> bool:
        name = re.escape(posixpath.basename(path))
        return bool(re.search(rf"(?:{_INTERPRETED})(?:\S*/)?{name}(?![\w.])", self._tasks))

    def _is_used_by_the_product(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        stem, suffix = posixpath.splitext(name)
        if suffix == ".go" and any(posixpath.dirname(other) == folder for other in self._product):
            return True
        if suffix == ".go" or stem in ("__init__", "index", "mod"):
            return posixpath.basename(folder) in self._imported
        return stem in self._imported


class _Divider:
    def __init__(self, blobs: Blobs, roles: Roles, changes: list[FileChange]) -> None:
        self._blobs = blobs
        self._roles = roles
        nonsense = Version(stat.S_IFREG | 0o755, blobs.add(BROKEN))
        self._sides = Sides([change for change in changes if change.old != change.new], nonsense)
        self._new_tests: list[str] = []

    def divide(self, plan_checks: Sequence[str]) -> Sides:
        for change in self._sides.changes:
            self._place(change)
        code = self._sides.changes_to(self._sides.old_code)
        named = [change for change in code if change.old is None and _is_named(change.path, plan_checks)]
        scripts = [self._text(change.new) for change in named]
        used = stand_ins.names_used("\n".join([*self._new_tests, *plan_checks]))
        used_by_scripts = stand_ins.names_used("\n".join(scripts))
        for change in code:
            # A script that a check runs may call the rest of the code, just as a test does.
            self._add_stubs(change, used if change in named else used | used_by_scripts)
        for change in named:
            self._add_emptied(change)
        return self._sides

    def _place(self, change: FileChange) -> None:
        path = change.path
        role = self._roles.of(path)
        if file_kinds.lists_dependencies(path) and role != Role.TEST:
            return  # Every tree keeps the new dependencies: a test that fails for want of a package shows nothing.
        if file_kinds.is_manifest(path) and change.new and not file_kinds.is_test(path):
            self._place_manifest(change)
        elif role == Role.UNCLEAR or self._builds_other_files(change):
            self._sides.old_unclear[path] = change.old
        elif role == Role.TEST or self._changes_examples_in_prose(change):
            self._sides.old_tests[path] = change.old
            self._new_tests.append(self._text(change.new))
        else:
            self._place_code(change)

    def _place_manifest(self, change: FileChange) -> None:
        new = self._text(change.new)
        mixture = file_kinds.with_old_runner_settings(change.path, self._text(change.old), new)
        if mixture != new:
            self._sides.old_tests[change.path] = self._version(change, mixture)

    def _place_code(self, change: FileChange) -> None:
        path = change.path
        old = self._text(change.old)
        new = self._text(change.new)
        self._sides.old_code[path] = change.old
        if file_kinds.is_prose(path):
            return
        if inline_tests.are_inseparable(path, old, new):
            self._sides.inseparable.append(path)
        parted = inline_tests.part(path, old, new)
        if parted is None:
            return
        self._new_tests.append(parted.new_tests)
        self._sides.old_code[path] = self._version(change, parted.old_code_new_tests)
        self._sides.old_tests[path] = self._version(change, parted.new_code_old_tests)

    def _add_stubs(self, change: FileChange, used: Collection[str]) -> None:
        new = self._text(change.new)
        wanted = stand_ins.new_names(self._text(change.old), new, used)
        plain = self._text(self._sides.old_code[change.path])
        stubbed = stand_ins.add_stubs(change.path, plain, new, wanted)
        module = posixpath.splitext(posixpath.basename(change.path))[0]
        # A test may import a new module and nothing from it. Go has no empty files.
        is_imported = change.old is None and module in used and change.path.endswith((".py", "js", ".ts"))
        if stubbed != plain or is_imported:
            self._sides.old_code[change.path] = self._version(change, stubbed)

    def _add_emptied(self, change: FileChange) -> None:
        stubbed = self._sides.old_code[change.path]
        text = stand_ins.emptied(change.path, self._text(change.new))
        if stubbed:
            self._sides.emptied[change.path] = stubbed
        elif text is not None:
            self._sides.emptied[change.path] = self._version(change, text)

    def _builds_other_files(self, change: FileChange) -> bool:
        """Return whether a task file names a source file that came or went, so that it cannot build the old code."""
        if not file_kinds.is_task_file(change.path):
            return False
        old = self._text(change.old)
        new = self._text(change.new)
        for other in self._sides.changes:
            came_or_went = other.old is None or other.new is None
            if came_or_went and is_source(other.path) and self._roles.of(other.path) != Role.TEST:
                stem = posixpath.splitext(posixpath.basename(other.path))[0]
                if old.count(f"{stem}.") != new.count(f"{stem}."):
                    return True
        return False

    def _changes_examples_in_prose(self, change: FileChange) -> bool:
        if not file_kinds.is_prose(change.path):
            return False
        return inline_tests.examples_in(self._text(change.old)) != inline_tests.examples_in(self._text(change.new))

    def _text(self, version: Version | None) -> str:
        return self._blobs.read(version).decode(errors="surrogateescape")

    def _version(self, change: FileChange, text: str) -> Version:
        """Keep `text` as a version of the changed file."""
        model = change.old or change.new
        mode = stat.S_IFREG | 0o644
        if model and not model.is_link:
            mode = model.mode
        return Version(mode, self._blobs.add(text.encode(errors="surrogateescape")))


def _is_named(path: str, checks: Sequence[str]) -> bool:
    return any(commands.names_any(check, [path]) for check in checks)


def _read(file: Path) -> str:
    if not file.is_file():
        return ""
    return file.read_text(errors="replace")
