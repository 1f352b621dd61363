"""Recognising the project of a state folder from release 0.1, which wrote no marker."""

import json
import os
import re
from pathlib import Path

from planexec.project.marker import Marker, is_in_place, modification_times

_MAX_FILES = 200
# One entry of `git ls-files -z --debug`.
_INDEX_ENTRY = re.compile(
    r"""
    (?P<path>[^\0]+) \0
    \s+ ctime: .* \n
    \s+ mtime: \s (?P<seconds>\d+) : (?P<nanoseconds>\d+) \n
    [^\0]*? flags: .* \n
    """,
    re.VERBOSE,
)


def recorded_workdir(folder: Path) -> Path | None:
    """Return the folder in which one of the runs was started."""
    for run in _runs(folder):
        try:
            with (run / "journal.jsonl").open("rb") as journal:
                started = json.loads(journal.readline())
            return Path(started["workdir"])
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return None


def infer_marker(folder: Path, earlier_root: Path, root: Path) -> Marker | None:
    """Return a marker made from what the runs left behind, or None if they cannot be those of `root`."""
    is_git = (root / ".git").exists()
    if is_in_place(earlier_root, is_git=is_git):
        return None
    # Only this repository, or a copy of it, knows a worktree by the id of one of these runs.
    registrations = [f".git/worktrees/{run.name}" for run in _runs(folder)]
    file_times = modification_times(root, registrations)
    if not file_times:
        file_times = _times_in_latest_snapshot(folder, root)
    return Marker(earlier_root, is_git=is_git, file_times=file_times)


def _runs(folder: Path) -> list[Path]:
    """Return the run folders, newest first."""
    runs = folder / "runs"
    try:
        names = os.listdir(runs)
    except OSError:
        return []
    return [runs / name for name in sorted(names, reverse=True)]


def _times_in_latest_snapshot(folder: Path, root: Path) -> dict[str, int]:
    """Return the modification times in the latest snapshot that fits the history of `root`.

    The commit alone would not do, since every other clone has it too.
    """
    is_git = (root / ".git").exists()
    # Git is not asked, since every project that has no state yet comes this way.
    history = _read(root / ".git/logs/HEAD") + _read(root / ".git/packed-refs")
    for run in _runs(folder):
        snapshots = run / "snapshots"
        head = _read(snapshots / "HEAD").strip()
        if not head:
            continue
        had_no_commit = head.startswith(b"ref:")
        fits = had_no_commit
        if is_git:
            fits = head in history
        if fits:
            return _times_in_index(snapshots)
    return {}


def _times_in_index(git_dir: Path) -> dict[str, int]:
    import subprocess

    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--debug"]
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": str(git_dir)}
    listing = subprocess.run(command, cwd=git_dir, env=environment, capture_output=True).stdout
    times = {}
    for entry in _INDEX_ENTRY.finditer(os.fsdecode(listing)):
        times[entry["path"]] = int(entry["seconds"]) * 1_000_000_000 + int(entry["nanoseconds"])
        if len(times) == _MAX_FILES:
            break
    return times


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
