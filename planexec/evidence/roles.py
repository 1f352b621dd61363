"""Says of a whole file whether it is code, judges the code, or could be either."""

import enum
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from planexec.evidence import commands, manifests, names
from planexec.project import Project

_TASK_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "package.json")
# A line that brings in another file, or one of the quoted paths in Go's list of imports.
_IMPORT_LINE = re.compile(
    r'^\s*(?:import|from|use|mod|#include|source|\.) .*|.*\b(?:require\(|from [\'"]).*|^\t"[\w./-]+"$', re.MULTILINE
)
_INTERPRETED = r"(?:python[\d.]*|\$\(PYTHON\)|node|ruby|perl|lua|php|sh|bash) (?:-\S+ )*|\./"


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
        if path in self._product or names.is_prose(path):
            return Role.CODE
        is_plain_source = names.is_source(path) and not self._is_run_by_a_task(path)
        if is_plain_source and (not self._product or self._is_used_by_the_product(path)):
            return Role.CODE
        return Role.UNCLEAR

    def _judges(self, path: str) -> bool:
        if names.is_test(path) or names.configures_runner(path) or names.is_task_file(path):
            return True
        if any(commands.runs(check, path) for check in self._user_checks):
            return True
        # A plan's check, or a task, may as well run the product itself.
        is_run = self._is_run_by_a_task(path) or any(commands.runs(check, path) for check in self._plan_checks)
        return is_run and names.suggests_checking(path)

    def _likeliest_product(self, planned: Collection[str]) -> set[str]:
        """Return the plan's source files; failing those its scripts; and failing those its data."""
        candidates = {path for path in planned if self._may_be_product(path)}
        sources = {path for path in candidates if names.is_source(path)}
        scripts = {path for path in candidates if names.is_script(path)}
        run_by_tasks = {path for path in sources | scripts if self._is_run_by_a_task(path)}
        return sources - run_by_tasks or scripts - run_by_tasks or run_by_tasks or candidates

    def _may_be_product(self, path: str) -> bool:
        is_packaging = manifests.is_manifest(path) or names.lists_dependencies(path)
        return not (is_packaging or self._judges(path) or names.is_prose(path) or (self._root / path).is_dir())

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


def _read(file: Path) -> str:
    if not file.is_file():
        return ""
    return file.read_text(errors="replace")
