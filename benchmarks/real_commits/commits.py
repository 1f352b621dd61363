"""Reads the projects file, and the commits that it names.

```toml
[environment]                       # optional: variables for every project
UV_CACHE_DIR = "/path/to/cache"

[projects.shop]
repository = "clones/shop"          # absolute, or from this file
install = "uv sync && pytest -q"    # run once, in a fresh checkout of each commit's parent
verify = "pytest -q"
path = [".venv/bin"]                # optional: goes before PATH; absolute, or from the checkout
environment = { TZ = "UTC" }        # optional
commits = [
    { id = "1a2b3c4" },
    { id = "5d6e7f8", tests = ["checks/prices.py"] },    # where names do not show which files are tests
]
```

Commands get a home of their own, and no variables but PATH and those given here.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import msgspec

_TEST_PATH = re.compile(r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)test_[^/]*$|[._](test|spec)\.\w+$")


class Choice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    tests: list[str] | None = None


class Project(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    repository: str
    install: str
    verify: str
    commits: list[Choice]
    path: list[str] = []
    environment: dict[str, str] = {}


class _ProjectsFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    projects: dict[str, Project]
    environment: dict[str, str] = {}


@dataclass(frozen=True)
class Commit:
    name: str
    project: Project
    parent: str
    subject: str
    before: dict[str, str]
    """The old text of the files that it modifies."""
    after: dict[str, str]
    """The new text of the files that it modifies or creates."""
    tests: list[str]

    def without_fix(self) -> dict[str, str]:
        """Return the commit's tests, and its other files as they were but for a blank line at the end."""
        files = dict(self.after)
        for path in files.keys() - self.tests:
            files[path] = self.before.get(path, "") + "\n"
        return files


def read_commits(projects_file: Path, only: list[str]) -> list[Commit]:
    """Return the file's commits whose names contain one of `only`, or all of them if that is empty."""
    given = msgspec.toml.decode(projects_file.read_bytes(), type=_ProjectsFile)
    commits = []
    for project_name, written in given.projects.items():
        repository = (projects_file.parent / written.repository).resolve()
        environment = given.environment | written.environment
        project = msgspec.structs.replace(written, repository=str(repository), environment=environment)
        for choice in project.commits:
            name = f"{project_name}-{choice.id}"
            if not only or any(part in name for part in only):
                commits.append(_read_commit(name, project, choice))
    return commits


def _read_commit(name: str, project: Project, choice: Choice) -> Commit:
    repository = Path(project.repository)
    parent = git(repository, "rev-parse", f"{choice.id}^").strip()
    subject = git(repository, "log", "-1", "--format=%s", choice.id).strip()

    before = {}
    after = {}
    fields = git(repository, "diff", "--name-status", "--no-renames", "-z", parent, choice.id).split("\0")[:-1]
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        if status not in ("A", "M"):
            raise SystemExit(f"{name} removes {path}, and the executor only writes files. Choose another commit.")
        if status == "M":
            before[path] = git(repository, "show", f"{parent}:{path}")
        after[path] = git(repository, "show", f"{choice.id}:{path}")

    tests = choice.tests or [path for path in after if _TEST_PATH.search(path)]
    if not tests or not set(tests) < after.keys():
        raise SystemExit(f"{name} must change both code and tests. Give `tests` some of: {', '.join(after)}")
    return Commit(name, project, parent, subject, before, after, tests)


def git(folder: Path, *words: str) -> str:
    """Return what a git command prints, with its line endings as they are."""
    done = subprocess.run(["git", *words], cwd=folder, stdout=subprocess.PIPE, check=True)
    return done.stdout.decode()
