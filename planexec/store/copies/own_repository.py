"""Gives a copy of the tree a repository of its own, for checks that ask git for a version or a list of files."""

import os
import shutil
from pathlib import Path

from planexec.store.git import Git
from planexec.store.worktree.repository import common_dir, git_without_hooks


def create(source_root: Path, copy_root: Path) -> None:
    """Make a repository with the source's commits, tags and index. It borrows the objects, and has no remote."""
    source = Git(source_root)
    source_dir = common_dir(source_root)
    copy = git_without_hooks(copy_root)
    copy_dir = copy_root / ".git"

    object_format = source.text("rev-parse", "--show-object-format")
    copy.run("init", "--quiet", "--template=", f"--object-format={object_format}")
    (copy_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{source_dir / 'objects'}\n"))
    (copy_dir / "info").mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude"):
        if (source_dir / name).is_file():
            shutil.copyfile(source_dir / name, copy_dir / name)

    format_option = "--format=create %(refname) %(objectname)"
    references = source.run("for-each-ref", format_option, "refs/heads", "refs/tags", "refs/remotes")
    copy.run("update-ref", "--stdin", stdin=references)
    branch = source.ask("symbolic-ref", "--quiet", "HEAD")
    if branch:
        copy.run("symbolic-ref", "HEAD", branch)
    else:
        copy.run("update-ref", "--no-deref", "HEAD", source.text("rev-parse", "HEAD"))
    copy.run("update-index", "-z", "--index-info", stdin=source.run("ls-files", "-z", "--stage"))
