"""How the runs of a chain find each other."""

from collections.abc import Sequence

from planexec.errors import Status
from planexec.store.journal import Journal
from planexec.store.runs import Runs


def open_closing_run(journal: Journal) -> Journal:
    """Return the journal of the run that closes this run's chain, as it is on disk."""
    return Journal(Runs(journal.setup.origin).find(journal.setup.started.chain))


def open_ancestors(journal: Journal) -> list[Journal]:
    """Return the runs that this one builds on and that have a worktree, each after those that it builds on."""
    runs = Runs(journal.setup.origin)
    ancestors = [Journal(runs.find(run)) for run in journal.setup.started.after]
    ancestors.sort(key=lambda ancestor: len(ancestor.setup.started.after))
    return [ancestor for ancestor in ancestors if ancestor.setup.worktree]


def latest_among(journals: Sequence[Journal]) -> list[Journal]:
    """Return those of the runs on which none of the others builds."""
    built_on: set[str] = set()
    for journal in journals:
        built_on.update(journal.setup.started.after)
    return [journal for journal in journals if journal.folder.id not in built_on]


def is_finished(journal: Journal) -> bool:
    """Say whether a run has ended with work that others can build on."""
    ended = journal.setup.ended
    return ended is not None and ended.exit_code == 0 and ended is not Status.PLANNED
