"""Where a project is, and where planexec keeps what it knows about it.

A state folder is named after the place where its project began, and never moves: the worktrees in it, their
virtualenvs and Claude Code's sessions all depend on its path. An id in the project leads to it from any later place.
"""

import json
import os
import zlib
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

_RECORD = "project.json"
_ID_OUTSIDE_GIT = ".planexec/id"


def git_root(start: Path) -> Path | None:
    """Return the top of the working tree that holds `start`, or None outside a repository."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists():
            return folder
    return None


def linked_git_dir(root: Path) -> Path | None:
    """Return the folder that the `.git` file of a worktree or submodule names, or None if there is no such file."""
    link = root / ".git"
    if not link.is_file():
        return None
    named = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    return (root / named).resolve()


def claude_home() -> Path:
    """Return the folder of the user's own Claude settings, usually `~/.claude`."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def user_state_dir() -> Path:
    """Return the same place on every system. A Mac's own has a space, which breaks builds in a worktree."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "planexec")


def _projects_folders() -> list[Path]:
    """Return where projects' state is kept, and where releases up to 0.2 kept it on a Mac."""
    return [user_state_dir() / "projects", Path.home() / "Library/Application Support/planexec/projects"]


def own_records_in(root: Path) -> list[str]:
    """Return planexec's and Claude Code's own folders, which in a home folder are inside the tree."""
    places = [user_state_dir().resolve(), claude_home().resolve()]
    return [str(place.relative_to(root)) for place in places if root in place.parents]


class Project:
    """`root` is the working tree. `workdir`, at or below it, is where sessions and commands run."""

    def __init__(self, workdir: Path | str) -> None:
        self.workdir = Path(workdir).resolve()
        repository = git_root(self.workdir)
        self.is_git = repository is not None
        self.root = repository or self.workdir

    @cached_property
    def state(self) -> Path:
        """The folder for this working tree's runs. It is outside the tree, beyond the executor and `git clean`."""
        return _find_state(self.root)

    @property
    def worktrees(self) -> Path:
        """The folder for new worktrees."""
        return user_state_dir() / "projects" / self.state.name / "worktrees"

    @cached_property
    def shared_state(self) -> Path:
        """The folder for spending, trust and the audit log, which all worktrees of a repository share."""
        if self.main_root == self.root:
            return self.state
        return _find_state(self.main_root)

    @cached_property
    def main_root(self) -> Path:
        """`root`, or for a linked worktree the repository that it belongs to."""
        git_dir = linked_git_dir(self.root)
        if git_dir is None or git_dir.parent.name != "worktrees":
            return self.root
        repository = git_dir.parent.parent
        if repository.name == ".git":
            repository = repository.parent
        if git_dir.exists():
            return repository
        return next((record.root for record in _all_records() if repository in record.earlier_roots), repository)

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """The folders from `workdir` up to `root`."""
        return tuple(folder for folder in (self.workdir, *self.workdir.parents) if folder.is_relative_to(self.root))

    def display(self, path: Path) -> str:
        """Return `path` as the user would type it in `workdir`."""
        if path.is_relative_to(self.workdir):
            return str(path.relative_to(self.workdir))
        return str(path)

    def create_state(self, *, may_write_tree: bool = False) -> None:
        """Make the state folders, private, and give the project its id. Outside git, that is a file in the tree."""
        for folder, root in {self.state: self.root, self.shared_state: self.main_root}.items():
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)
            if self.is_git or may_write_tree:
                _give_id(folder, root)

    def relocate(self, path: str | Path) -> Path:
        """Return where a path that was recorded before the project moved is now. Other paths stay as they are."""
        path = Path(path)
        record = _read_record(self.state)
        earlier_roots = record.earlier_roots if record else []
        # One of these may lie inside another, and then the innermost one counts.
        for folder in (path, *path.parents):
            if folder in (self.root, self.state):
                return path
            if folder in earlier_roots:
                return self.root / path.relative_to(folder)
        return path


class _Record(NamedTuple):
    """Whose a state folder is."""

    folder: Path
    root: Path
    earlier_roots: list[Path]
    inode: int | None
    """Of `root`. It tells the project from a copy, but proves nothing alone: a new folder soon gets an old one's."""
    id: str | None
    file_times: dict[str, int]
    """By which release 0.2 knew a project, in place of an id."""

    def is_of(self, root: Path) -> bool:
        """Say whether the project at `root` is this one, there or moved. A copy beside it is not."""
        is_same_folder = self.inode == _inode(root)
        if self.id:
            if _read_id(root) != self.id:
                return False
            return root == self.root or is_same_folder or _read_id(self.root) != self.id

        unchanged = [name for name, time in self.file_times.items() if _modified_at(root / name) == time]
        has_left = not any(_modified_at(self.root / name) for name in self.file_times)
        return (is_same_folder or has_left) and len(unchanged) > len(self.file_times) / 2

    def write(self) -> None:
        fields = self._asdict()
        del fields["folder"]
        # Runs of one batch write it from several threads at once, so each needs a draft of its own.
        draft = self.folder / f".{os.urandom(8).hex()}"
        draft.write_text(json.dumps(fields, default=str))
        draft.replace(self.folder / _RECORD)


def _find_state(root: Path) -> Path:
    """Return the state folder of the project at `root`. It may not exist yet."""
    name = f"{root.name[:40]}-{zlib.crc32(os.fsencode(root)):08x}"
    choices = [folder / name for folder in _projects_folders()]
    first_choice = next((choice for choice in choices if choice.is_dir()), choices[0])
    record = _read_record(first_choice)
    if record and record.root == root and record.is_of(root):
        return first_choice

    records = _all_records()
    matches = [record for record in records if record.is_of(root)]
    if matches:
        surest = max(matches, key=lambda record: (record.id is not None, record.inode == _inode(root)))
        _note_place(surest, root)
        return surest.folder
    for record in records:
        if record.root == root:  # such as a fresh clone in the same place
            return record.folder
    others = (first_choice.with_name(f"{name}-{number}") for number in count(2))
    folder = first_choice
    while _read_record(folder):  # its project has moved away
        folder = next(others)
    return folder


def _note_place(record: _Record, root: Path) -> None:
    if record.root != root:
        earlier_roots = [place for place in (*record.earlier_roots, record.root) if place != root]
        record._replace(root=root, earlier_roots=earlier_roots).write()


def _give_id(folder: Path, root: Path) -> None:
    record = _read_record(folder) or _Record(folder, root, earlier_roots=[], inode=None, id=None, file_times={})
    file = _id_file(root)
    has_its_id = record.id is not None and record.id == _read_id(root) and file.exists()
    if has_its_id or not root.exists():
        return
    new_id = os.urandom(16).hex()
    with suppress(OSError):  # it is then known by its place alone
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"{new_id}\n")
    record._replace(inode=_inode(root), id=new_id, file_times={}).write()


def _id_file(root: Path) -> Path:
    if (root / ".git").exists():
        return (linked_git_dir(root) or root / ".git") / "planexec-id"
    return root / _ID_OUTSIDE_GIT


def _read_id(root: Path) -> str | None:
    for file in (_id_file(root), root / _ID_OUTSIDE_GIT):  # the second is from before `git init`
        with suppress(OSError):
            return file.read_text(errors="replace").strip()
    return None


def _inode(root: Path) -> int:
    return root.stat().st_ino if root.exists() else 0


def _modified_at(path: Path) -> int | None:
    return path.lstat().st_mtime_ns if os.path.lexists(path) else None


def _read_record(folder: Path) -> _Record | None:
    try:
        fields = json.loads((folder / _RECORD).read_bytes())
        earlier_roots = [Path(root) for root in fields["earlier_roots"]]
        root = Path(fields["root"])
        return _Record(folder, root, earlier_roots, fields["inode"], fields.get("id"), fields["file_times"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _all_records() -> list[_Record]:
    records = [_read_record(folder) for parent in _projects_folders() for folder in sorted(parent.glob("*"))]
    return [record for record in records if record]
