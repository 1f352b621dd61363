"""A branch and a working tree of the run's own."""

import shutil
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from planexec.errors import Invalid
from planexec.events import WorktreeMade
from planexec.project import Project
from planexec.store.git import Git, nul_separated

_CLAUDE_FILES = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/agents",
    ".claude/rules",
    ".mcp.json",
    "CLAUDE.md",
    "CLAUDE.local.md",
)


def require_commit(project: Project) -> None:
    if not (project.is_git and Git(project.root).head()):
        raise Invalid("A worktree needs a git repository with a commit.", "Commit once, or run one plan in place.")


def create(project: Project, run: str) -> WorktreeMade:
    """A checkout of HEAD with the user's uncommitted files copied in, since the plan was written against them."""
    git, root, branch = Git(project.root), project.state / "worktrees" / run, f"planexec/{run}"
    with FileLock(project.shared_state / "worktrees.lock"):  # git's own bookkeeping is not safe in parallel
        if not root.exists():
            git.run("worktree", "add", "--quiet", "--no-checkout", "-B", branch, str(root), "HEAD")
    Git(root).run("reset", "--quiet", "--hard")
    carried = tuple(path for path in git.uncommitted() if not path.endswith("/"))
    for path in carried:
        _mirror(project.root / path, root / path)
    for folder in project.folders:
        for name in _CLAUDE_FILES:
            target = root / folder.relative_to(project.root) / name
            if (folder / name).exists() and not target.exists():
                _mirror(folder / name, target)
    workdir = root / project.workdir.relative_to(project.root)
    workdir.mkdir(parents=True, exist_ok=True)
    return WorktreeMade(str(workdir), branch, carried)


def _mirror(source: Path, target: Path) -> None:
    if target.is_symlink() or target.is_file():
        target.unlink()
    if source.is_symlink() or source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def tracked(root: Path) -> set[str]:
    return set(Git(root).paths("ls-files", "-z"))


def commit(root: Path, paths: Collection[str], message: str, *, everything_tracked: bool = False) -> None:
    """Commit `paths` as they stand. With `everything_tracked` the commit is made even if only its message is new."""
    git = Git(root)
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))
    if everything_tracked:
        git.run("add", "--update")
    elif not git.run("diff", "--cached", "--name-only"):
        return
    if git.ask("var", "GIT_COMMITTER_IDENT") is None:
        git = Git(root, "-c", "user.name=planexec", "-c", "user.email=planexec@localhost")
    # The run's checks have already spoken; a commit hook that fails must not leave the work uncommitted.
    git.run("commit", "--quiet", "--no-verify", "--allow-empty", "--file=-", stdin=message.encode())


def remove_if_merged(project: Project, made: WorktreeMade, spare: Collection[str]) -> bool:
    """Remove the worktree and its branch, unless either holds work that HEAD lacks.

    `spare` is the files there that are nobody's work: what the checks wrote.
    """
    git, root = Git(project.root), project.state / "worktrees" / made.branch.removeprefix("planexec/")
    has_branch = git.ask("rev-parse", "--verify", "--quiet", f"refs/heads/{made.branch}")
    tips = [tip for tip in (has_branch, root.is_dir() and Git(root).head()) if tip]
    if any(git.ask("merge-base", "--is-ancestor", tip, "HEAD") is None for tip in tips):
        return False
    if root.is_dir():
        leftovers = (path for path in Git(root).uncommitted() if path not in spare and "__pycache__" not in path)
        if not all(_same_file(root / path, project.root / path) for path in leftovers):
            return False
        git.run("worktree", "remove", "--force", str(root))
    if has_branch:
        git.ask("worktree", "remove", "--force", str(root))  # forgets one whose folder was deleted by hand
        git.run("branch", "--quiet", "-D", made.branch)
    return True


def _same_file(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()
