"""`undo` and `apply`: take a run's changes out of a working tree, or put them in."""

from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange
from planexec.errors import Invalid, Status, Stop
from planexec.spelling import list_some
from planexec.store import family, locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.store.workspace import merge
from planexec.store.workspace.blobs import Blobs
from planexec.store.workspace.stored import open_for_reading, reopen
from planexec.store.workspace.workspace import Reversal, Workspace


class Outcome(NamedTuple):
    is_present: bool
    """Whether the run's work is in the tree now."""
    paths: list[str]
    copies: str | None = None
    """The folder that holds what `--force` removed, and lines that came during a command and were overwritten."""
    in_worktree: str | None = None
    """The branch, if it was the run's worktree that changed."""
    applied_run: str | None = None
    """The run whose `undo` takes an apply back."""


def undo(folder: RunFolder, *, force: bool = False) -> Outcome:
    """Take the run's changes back, or bring them back if they have been undone."""
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        # Once a worktree's changes have been applied, it is the user's own tree that they mean.
        is_about_apply = journal.ledger.last_apply or isinstance(journal.ledger.unfinished_restore, events.Applied)
        project = journal.setup.origin if is_about_apply else journal.setup.project
        with locks.hold_tree(project, "an undo"):
            workspace, finished = reopen(journal)
            if isinstance(finished, events.Undone | events.Applied):
                return _outcome(journal, finished)
            if journal.ledger.last_apply:
                return _toggle_apply(journal, journal.ledger.last_apply, force=force)
            if is_about_apply:  # it was killed, and none of it is left
                return Outcome(is_present=False, paths=[])
            return _toggle_undo(journal, workspace, force=force)


def apply(folder: RunFolder) -> Outcome:
    """Bring the changes of a worktree run and its follow-ups into the user's own tree, or change nothing.

    They are recorded on the last of those runs, whose `undo` takes them all out again.
    """
    setup = Journal(folder).setup
    if not setup.worktree:
        raise Invalid(f"Run {folder.id} worked in this tree, not in a worktree.", "There is nothing to apply.")
    line = [open_for_reading(member) for member in family.standing(Runs(setup.origin), folder)]
    *earlier, last = [journal for journal in line if journal.setup.worktree]
    folder = last.folder
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        with locks.hold_tree(journal.setup.origin, "an apply"):
            workspace, finished = reopen(journal)
            if isinstance(finished, events.Applied) and finished.applied:
                return _outcome(journal, finished)
            changes = _changes_to_apply([*earlier, journal], workspace)
            users_tree = Workspace(journal, project=journal.setup.origin)
            # To make a change is to take back its opposite.
            reversal = users_tree.plan_reversal(change.reversed() for change in changes)
            if reversal.conflicts or reversal.obstacles:
                paths = list_some([*reversal.conflicts, *reversal.obstacles])
                advice = f"See `planexec show {folder.id} --diff`, or merge {setup.worktree.branch} with git."
                raise Stop(Status.FAILED, f"Nothing was applied, because you have changed these too: {paths}.", advice)
            applied = events.Applied(True, tuple(reversal.changes))
            users_tree.restore(applied)
            return _outcome(journal, applied)


def _changes_to_apply(line: list[Journal], workspace: Workspace) -> list[FileChange]:
    """Return the runs' changes, and on top of them any edits made by hand to those files in the worktree."""
    history = []
    for journal in line:
        _refuse_to_apply_again(journal)
        blobs = Workspace(journal).blobs
        changes = _net_changes_from_first_versions(journal, blobs)
        workspace.blobs.copy_changes(blobs, changes)
        history += changes

    to_apply = []
    for path, changes in merge.by_file(history).items():
        new = workspace.blobs.add_file(path) if workspace.project.root.is_dir() else changes[-1].new
        to_apply.append(FileChange(path, changes[0].old, new))
    if not to_apply:
        raise Invalid(f"Run {line[-1].folder.id} changed no file.", "`planexec runs` lists the others.")
    return to_apply


def _net_changes_from_first_versions(journal: Journal, blobs: Blobs) -> list[FileChange]:
    """Return one change for each file that a run left different, starting from the version that it first found."""
    edits = journal.ledger.changes_between(0)
    first_versions = {change.path: change.old for change in reversed(edits)}
    net = merge.net_changes(blobs, edits)
    return [FileChange(change.path, first_versions[change.path], change.new) for change in net]


def _refuse_to_apply_again(journal: Journal) -> None:
    run = journal.folder.id
    if journal.ledger.is_applied:
        raise Invalid(f"Run {run} has been applied already.", f"`planexec undo {run}` takes it back.")
    if journal.ledger.is_undone:
        raise Invalid(f"Run {run} was undone.", f"Bring its work back with `planexec undo {run}` first.")


def _toggle_undo(journal: Journal, workspace: Workspace, *, force: bool) -> Outcome:
    run = journal.folder.id
    ledger = journal.ledger
    if not workspace.project.root.is_dir():
        raise Invalid(f"{workspace.project.root} is gone.", f"`planexec show {run} --diff` has the changes.")

    earlier = {}
    if ledger.last_undo and ledger.is_undone:
        reversal = workspace.plan_reversal(ledger.last_undo.changes, force=force)
    else:
        reversal = workspace.plan_reversal(ledger.changes_between(0), force=force)
        earlier = workspace.earlier_versions(0, reversal.conflicts)
        if not (earlier or reversal.conflicts or workspace.all_changes()):
            raise Invalid(f"Run {run} changed no file.", "`planexec runs` lists the others.")
    _refuse_if_in_the_way(reversal, run, force=force)
    copies = workspace.keep_copies(reversal.forced_changes(), earlier)
    undone = events.Undone(not ledger.is_undone, tuple(reversal.changes))
    workspace.restore(undone)
    return _outcome(journal, undone, copies)


def _toggle_apply(journal: Journal, last: events.Applied, *, force: bool) -> Outcome:
    users_tree = Workspace(journal, project=journal.setup.origin)
    reversal = users_tree.plan_reversal(last.changes, force=force)
    _refuse_if_in_the_way(reversal, journal.folder.id, force=force)
    copies = users_tree.keep_copies(reversal.forced_changes())
    applied = events.Applied(not last.applied, tuple(reversal.changes))
    users_tree.restore(applied)
    return _outcome(journal, applied, copies)


def _refuse_if_in_the_way(reversal: Reversal, run: str, *, force: bool) -> None:
    """Raise Stop if the reversal would replace someone else's files or, without `force`, their edits."""
    if reversal.obstacles:
        cause = f"Nothing was restored, because these are in the way: {list_some(reversal.obstacles)}."
        raise Stop(Status.FAILED, cause, f"Move them aside, then `planexec undo {run}`.")
    if reversal.conflicts and not force:
        paths = list_some(reversal.conflicts)
        cause = f"Nothing was restored, because the run's lines have been edited since: {paths}."
        raise Stop(Status.FAILED, cause, f"`planexec undo {run} --force` restores them too, and keeps a copy.")


def _outcome(journal: Journal, event: events.Undone | events.Applied, copies: str | None = None) -> Outcome:
    paths = [change.path for change in event.changes]
    if isinstance(event, events.Applied):
        return Outcome(event.applied, paths, copies, applied_run=journal.folder.id)
    worktree = journal.setup.worktree
    return Outcome(not event.undone, paths, copies, worktree.branch if worktree else None)
