"""Telling the run's edits from the user's, and taking them back, in a tree of 50,000 files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest import mock

from benchmarks.harness import PLANEXEC, scratch
from benchmarks.speed.timing import Action, Row, Shell, compare
from benchmarks.speed.trees import let_files_age, make_repository_of, source_names, write_files
from planexec import events
from planexec.config.schema import Settings
from planexec.project import Project
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.workspace.attribution import Listing
from planexec.workspace.workspace import Workspace

_EDITED = source_names(1)
_revisions = count(2)


def telling_edits_apart() -> Iterator[Row]:
    """Each tree is the one before, with something more."""
    with _large_repository() as shell:
        root = shell.folder
        status = shell.command("git", "status")
        yield from _measure_tree("clean", root, status)

        write_files(root, source_names(50_000, "vendor"))
        yield from _measure_tree("with an ignored folder of 50,000", root, status)

        write_files(root, [name.replace(".py", ".o") for name in source_names(10_000)])
        yield from _measure_tree("and 10,000 ignored among the sources", root, status)

        write_files(root, source_names(5_000, "drafts"))
        yield from _measure_tree("and 5,000 untracked", root, status)

        git_dir = (root / ".git").rename(root.with_name("elsewhere.git"))
        status = shell.command("git", f"--git-dir={git_dir}", "--work-tree=.", "status")
        yield from _measure_tree("the same without git", root, status)


def large_changes() -> Iterator[Row]:
    with _large_repository() as shell:
        for file_count in (100, 10_000):
            tracker = _new_run(shell.folder).tracker
            tracker.follow_plan(Listing(folders=frozenset(".")), ())
            tracker.begin("command", None)
            write_files(shell.folder, source_names(file_count), next(_revisions))
            tracker.end("command")
            commands = {
                f"`show --diff`, {file_count:,} files changed": shell.command(PLANEXEC, "show", "--diff"),
                f"`undo`, {file_count:,} files changed": shell.command(PLANEXEC, "undo"),
            }
            yield from compare(commands, shell.command("git", "status"), "`git status`", rounds=5)


def _measure_tree(tree: str, root: Path, status: Action) -> Iterator[Row]:
    let_files_age()
    first_look = {f"first look, {tree}": lambda: _new_run(root).tracker.catch_up()}
    yield from compare(first_look, status, "`git status`", rounds=3)

    tracker = _new_run(root).tracker
    tracker.catch_up()

    def tool_call(path: str | None) -> None:
        tracker.begin("call", path)
        write_files(root, _EDITED, next(_revisions))
        tracker.end("call")

    calls = {
        f"around a command, {tree}": lambda: tool_call(None),
        f"around an Edit, {tree}": lambda: tool_call(_EDITED[0]),
    }
    yield from compare(calls, status, "`git status`")


def _new_run(root: Path) -> Workspace:
    folder = Runs(Project(root)).create("benchmark")
    folder.append(events.Started(run=folder.id, kind="run", task="", workdir=str(root), settings=Settings()))
    journal = Journal(folder)
    return Workspace(journal, journal.add)


@contextmanager
def _large_repository() -> Iterator[Shell]:
    """Yield a shell in the repository. Meanwhile this process has its environment too, and so its state folder."""
    with scratch() as (home, repository):
        environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
        (home / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@localhost\n")
        with mock.patch.dict(os.environ, environment, clear=True):
            make_repository_of(repository)
            yield Shell(repository, environment)
