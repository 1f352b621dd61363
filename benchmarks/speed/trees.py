"""Large working trees."""

import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks.workload import commit_all

FILE_COUNT = 50_000


def source_names(count: int = FILE_COUNT, folder: str = "src") -> list[str]:
    """Return the names of `count` files, fifty to a folder."""
    return [f"{folder}/pkg{number // 1500}/part{number // 50}/unit_{number}.py" for number in range(count)]


def write_files(root: Path, names: Iterable[str], revision: int = 1) -> None:
    for name in names:
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {name}\nREVISION = {revision}\n")


def make_repository_of(root: Path, file_count: int = FILE_COUNT) -> None:
    write_files(root, source_names(file_count))
    (root / ".gitignore").write_text("vendor/\n*.o\n")
    let_files_age()
    commit_all(root)
    subprocess.run(["git", "gc", "--quiet"], cwd=root, check=True)  # a clone's objects are packed


def let_files_age() -> None:
    """Wait until git and planexec trust the times of the files just written, as they do in a real project."""
    time.sleep(2.1)
