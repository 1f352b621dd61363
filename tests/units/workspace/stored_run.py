"""A run with no model: the test makes its tool calls."""

import os
import stat
import time
from contextlib import contextmanager
from itertools import count

from planexec import events
from planexec.config.schema import Settings
from planexec.project import Project
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.workspace.attribution import Listing
from planexec.workspace.undo import undo
from planexec.workspace.workspace import Workspace, open_for_reading, reopen_workspace


class StoredRun:
    def __init__(self, workdir, listed=None):
        """`listed` are the files of its plan. By default that lists all that git does not ignore."""
        self.listing = Listing(folders=frozenset(".")) if listed is None else Listing(frozenset(listed))
        project = Project(workdir)
        self.root = project.root
        self.folder = Runs(project).create("test")
        started = events.Started(run=self.folder.id, kind="run", task="", workdir=str(workdir), settings=Settings())
        self.folder.append(started)
        journal = Journal(self.folder)
        self.workspace = Workspace(journal, journal.add)
        self._calls = count()
        self._told_of_plan = None

    @contextmanager
    def command(self):
        """Count what the block does as one shell command."""
        with self._call(None):
            yield

    @contextmanager
    def check(self):
        """Count what the block does as one check."""
        self._follow_plan()
        self.workspace.tracker.begin_check()
        yield
        self.workspace.tracker.end_check()

    def write(self, path, content):
        """Do what the Write tool does."""
        with self._call(path):
            write_file(self.root / path, content)

    def begin_call(self, path=None):
        call = f"call-{next(self._calls)}"
        self._follow_plan()
        self.workspace.tracker.begin(call, path)
        return call

    def kill(self):
        """Leave what a kill leaves: the calls in flight, and the guard's stamp."""
        self.folder.last_active.write_text("\n")
        wait_for_next_file_time(self.folder.path)
        self.workspace = None

    def resume(self):
        self.workspace = reopen_workspace(Journal(self.folder)).workspace

    def undo(self, **options):
        return undo(self.folder, **options)

    def unclaimed(self):
        return [change.path for change in self._stored().unclaimed()]

    def changed(self):
        return [change.path for change in self._stored().all_changes()]

    def diff(self):
        workspace = self._stored()
        return workspace.diff(workspace.all_changes())

    def _follow_plan(self):
        if self._told_of_plan is not self.workspace:
            self._told_of_plan = self.workspace
            self.workspace.tracker.follow_plan(self.listing, self.listing.files | self.workspace.ledger.own_files)

    def _stored(self):
        return Workspace(open_for_reading(self.folder))

    @contextmanager
    def _call(self, path):
        call = self.begin_call(path)
        yield
        self.workspace.tracker.end(call)


def write_file(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())


def wait_for_next_file_time(folder):
    """Wait until a write gets a later time than all before it. The file system's clock moves in ticks."""
    probe = folder / "clock"
    probe.write_text("tick")
    first = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns <= first + 1000:
        time.sleep(0.001)
        probe.write_text("tock")


def contents(root):
    """Return every link, and every file with its permissions, but none of git's own."""
    found = {}
    for parent, folders, files in os.walk(root):
        if ".git" in folders:
            folders.remove(".git")
        for name in [*folders, *files]:
            file = root / parent / name
            path = str(file.relative_to(root))
            if file.is_symlink():
                found[path] = os.readlink(file)
            elif file.is_file():
                found[path] = (file.read_bytes(), stat.S_IMODE(file.stat().st_mode))
    return found
