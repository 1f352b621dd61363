"""A run's journal with no run behind it, for tests of what reads one."""

from pathlib import Path

from planexec import events
from planexec.config.schema import Settings
from planexec.project import Project
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.ui.status import status_line


def journal_of(*happened, view=None):
    folder = Runs(Project(Path.home())).create("a run")
    folder.append(
        events.Started(run=folder.id, kind="run", task="Do it", workdir=str(Path.home()), settings=Settings())
    )
    journal = Journal(folder)
    if view:
        journal.listeners.append(lambda event: view.watch(journal, event))
    for event in happened:
        journal.add(event)
    return journal


def status_after(*happened):
    return status_line(journal_of(*happened))
