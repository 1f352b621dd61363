"""`undo` and `apply`: take a run's changes out of a working tree, or put them in."""

from collections.abc import Sequence
from typing import NamedTuple

from planexec import events
from planexec.changes import FileChange
from planexec.errors import Invalid, Status, Stop
from planexec.project import Project
from planexec.results import UNCLAIMED
from planexec.spelling import list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.ledger import Ledger
from planexec.store.runs import RunFolder, Runs
from planexec.store.state import RunState
from planexec.workspace import family, merge
from planexec.workspace.attribution import Ask
from planexec.workspace.blobs import Blobs
from planexec.workspace.discards import earlier_versions, keep_copies
from planexec.workspace.restore import Reversal, plan_reversal, write_to_tree
from planexec.workspace.workspace import Workspace, open_for_reading, reopen_workspace, users_tree


class UndoResult(NamedTuple):
    is_present: bool
    """Whether the run's work is in the tree now."""
    changes: Sequence[FileChange]
    copies: str | None = None
    """The folder that holds what `--force` removed, and lines that came during a command and were overwritten."""
    in_worktree: str | None = None
    """The branch, if it was the run's worktree that changed."""
    applied_run: str | None = None
    """The run whose `undo` takes an apply back."""
    left: Sequence[str] = ()
    """The unclaimed files that are as they were."""
    put_back: Sequence[str] = ()
    """The ignored files that had gone missing during a command of a run that was killed."""

    @property
    def paths(self) -> list[str]:
        return [*(change.path for change in self.changes), *self.put_back]


def undo(folder: RunFolder, *, force: bool = False, take_all: bool | None = None, ask: Ask | None = None) -> UndoResult:
    """Take the run's changes back, or bring them back if they have been undone.

    The journal's ledger has each file's version before and after each edit. An edit is the run's own, or unclaimed: it
    came during a command, in a file that the plan does not list, and so may be the user's. Those go too with
    `take_all`. If that is None it is up to `ask`, and without that they stay.
    """
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        ledger = journal.ledger
        # Once a worktree's changes have been applied, it is the user's own tree that they mean.
        is_about_apply = ledger.last_apply or isinstance(ledger.unfinished_restore, events.Applied)
        project = journal.setup.origin if is_about_apply else journal.setup.project
        with locks.hold_tree(project, "an undo"):
            workspace, killed_restore = reopen_workspace(journal)
            if isinstance(killed_restore, events.Undone | events.Applied):  # this repeats a command that was killed
                return _outcome(journal, killed_restore)
            _refuse_out_of_order(journal, project)
            if ledger.last_apply:
                return _toggle_apply(journal, ledger.last_apply, force=force)
            if is_about_apply:  # it was killed, and none of it is left
                return UndoResult(is_present=False, changes=[])
            return _toggle(journal, workspace, force=force, take_all=take_all, ask=ask)


def _refuse_out_of_order(state: RunState, tree: Project) -> None:
    """Keep a follow-up from standing in a tree without the work on which it was checked."""
    if _is_in(tree, state):
        _refuse_if_built_on(state, tree)
    elif not state.ledger.last_apply:  # an apply holds the work of the earlier runs too
        _refuse_without_parent(state, tree)


def _refuse_if_built_on(state: RunState, tree: Project) -> None:
    folders = family.follow_ups_after(Runs(state.setup.origin), state.folder)
    later = [open_for_reading(folder) for folder in folders]
    commands = [f"`planexec undo {other.folder.id}`" for other in reversed(later) if _stands_in(tree, other)]
    if commands:
        cause = f"Run {state.folder.id} has a follow-up that builds on it."
        raise Invalid(cause, f"Undo the latest first: {', then '.join(commands)}.")


def _refuse_without_parent(state: RunState, tree: Project) -> None:
    parent = state.setup.started.parent
    if not parent:
        return
    parents_state = RunState(Runs(state.setup.origin).find(parent))
    if not _is_in(tree, parents_state):
        raise Invalid(f"Run {parent} was undone.", f"Bring its work back with `planexec undo {parent}` first.")


def _is_in(tree: Project, state: RunState) -> bool:
    """Say whether, by its journal, a run's work is in this tree."""
    if state.setup.project.root == tree.root:
        return not state.ledger.is_undone
    return state.ledger.is_applied


def _stands_in(tree: Project, state: RunState) -> bool:
    """Say whether `undo` would find some of a run's work to take out of this tree."""
    if state.ledger.last_apply or not _is_in(tree, state):
        return False
    return bool(Workspace(state).still_on_disk(state.ledger.own_changes()))


def _toggle(
    journal: Journal, workspace: Workspace, *, force: bool, take_all: bool | None, ask: Ask | None
) -> UndoResult:
    """Undo or redo a run in the tree in which it worked.

    Ordinarily nothing is in doubt, and the ledger's own changes go straight to `_take_back`.
    """
    ledger = journal.ledger
    if not workspace.project.root.is_dir():
        advice = f"`planexec show {journal.folder.id} --diff` has the changes."
        raise Invalid(f"{workspace.project.root} is gone.", advice)
    was_killed = journal.setup.ended is None
    put_back = workspace.put_back_missing() if was_killed else []  # any other run has done this itself
    if put_back and not ledger.own_changes(with_unclaimed=True):
        return UndoResult(is_present=False, changes=[], put_back=put_back)

    unclaimed = workspace.still_on_disk(ledger.unclaimed_between(0))
    in_ignored_files = workspace.changes_to_ignored_files()
    in_doubt = [change.path for change in (*unclaimed, *in_ignored_files)]
    wants_what_an_undo_left = take_all and in_doubt
    if ledger.is_undone and not wants_what_an_undo_left:
        return _bring_back(journal, workspace.blobs, force=force)
    if in_doubt and take_all is None and ask:
        take_all = ask(dict.fromkeys(in_doubt, UNCLAIMED))

    if take_all:
        taken_whole = {change.path for change in in_ignored_files}
        edits = [change for change in _edits_in_the_tree(ledger, set(in_doubt)) if change.path not in taken_whole]
        changes = [*edits, *in_ignored_files]
        left = []
    else:
        changes = ledger.own_changes()
        left = in_doubt
    undone = _take_back(journal, workspace, changes, left, force=force)
    return _outcome(journal, undone)._replace(left=left, put_back=put_back)


def _edits_in_the_tree(ledger: Ledger, in_doubt: set[str]) -> list[FileChange]:
    """Return the unclaimed edits to these files and, unless they have been undone already, the run's own."""
    if ledger.is_undone:
        return [change for change in ledger.unclaimed_between(0) if change.path in in_doubt]
    own = set(ledger.own_changes())
    return [change for change in ledger.own_changes(with_unclaimed=True) if change in own or change.path in in_doubt]


def _take_back(
    journal: Journal, workspace: Workspace, changes: list[FileChange], left: list[str], *, force: bool
) -> events.Undone:
    blobs = workspace.blobs
    reversal = plan_reversal(blobs, changes, force=force)
    _refuse_if_in_the_way(reversal, journal.folder.id, force=force)
    to_rescue = earlier_versions(blobs, journal.ledger, 0, reversal.conflicts)
    if not reversal.changes:
        had_changes = bool(workspace.all_changes())
        # A run with no net change is undone only to save lines that came during a command, and that it removed.
        if had_changes or not to_rescue:
            raise _nothing_to_take_back(journal.folder.id, left, had_changes=had_changes)

    copies = keep_copies(journal, blobs, reversal.overwritten | to_rescue)
    undone = events.Undone(undone=True, changes=reversal.changes, copies=copies)
    write_to_tree(blobs, undone, journal.add)
    return undone


def _bring_back(journal: Journal, blobs: Blobs, *, force: bool) -> UndoResult:
    """Take back what the last undo did."""
    reversal = plan_reversal(blobs, journal.ledger.last_undo, force=force, adds_work=True)
    _refuse_if_in_the_way(reversal, journal.folder.id, force=force)
    copies = keep_copies(journal, blobs, reversal.overwritten)
    redone = events.Undone(undone=False, changes=reversal.changes, copies=copies)
    write_to_tree(blobs, redone, journal.add)
    return _outcome(journal, redone)


def apply(folder: RunFolder) -> UndoResult:
    """Bring the changes of a worktree run and its follow-ups into the user's own tree, or change nothing.

    They are recorded on the last of those runs, whose `undo` takes them all out again.
    """
    setup = RunState(folder).setup
    if not setup.worktree:
        raise Invalid(f"Run {folder.id} worked in this tree, not in a worktree.", "There is nothing to apply.")
    line = [open_for_reading(member) for member in family.standing(Runs(setup.origin), folder)]
    *earlier, last = [journal for journal in line if journal.setup.worktree]
    folder = last.folder
    with locks.hold_run(folder.path):
        journal = Journal(folder)
        with locks.hold_tree(journal.setup.origin, "an apply"):
            workspace, killed_restore = reopen_workspace(journal)
            if isinstance(killed_restore, events.Applied) and killed_restore.applied:
                return _outcome(journal, killed_restore)
            changes, is_edited = _changes_to_apply([*earlier, journal], workspace)
            blobs = users_tree(journal)
            # To make a change is to take back its opposite.
            reversal = plan_reversal(blobs, (change.reversed() for change in changes), adds_work=True)
            if reversal.conflicts or reversal.obstacles:
                paths = list_some([*reversal.conflicts, *reversal.obstacles])
                advice = f"See `planexec show {folder.id} --diff`, or merge {setup.worktree.branch} with git."
                raise Stop(Status.FAILED, f"Nothing was applied, because you have changed these too: {paths}.", advice)
            applied = events.Applied(True, reversal.changes, is_edited)
            write_to_tree(blobs, applied, journal.add)
            return _outcome(journal, applied)


def _changes_to_apply(line: list[RunState], workspace: Workspace) -> tuple[list[FileChange], bool]:
    """Return the runs' changes with any edits made to those files in the worktree since, and whether there are any."""
    history = []
    for state in line:
        _refuse_to_apply_again(state)
        blobs = Workspace(state).blobs
        changes = _net_changes_from_first_versions(state.ledger, blobs)
        workspace.blobs.copy_changes(blobs, changes)
        history += changes

    histories = merge.by_file(history)
    if not histories:
        raise Invalid(f"Run {line[-1].folder.id} changed no file.", "`planexec runs` lists the others.")
    passed = line[-1].ledger.passed
    as_left = {path: passed.get(path, changes[-1].new) for path, changes in histories.items()}
    now = workspace.blobs.add_files(histories) if workspace.project.root.is_dir() else as_left
    # The user may have merged the branch before a follow-up, and so have some of the work already.
    users = users_tree(line[-1]).add_files(histories)
    first = {path: changes[0].old for path, changes in histories.items()}
    first |= {change.path: change.new for change in history if change.new == users.get(change.path, change.old)}
    to_apply = [FileChange(path, first[path], now[path]) for path in histories]
    is_edited = now != as_left
    return to_apply, is_edited


def _net_changes_from_first_versions(ledger: Ledger, blobs: Blobs) -> list[FileChange]:
    """Return one change for each file that a run left different, starting from the version that it first found."""
    edits = ledger.own_changes()
    first_versions = {change.path: change.old for change in reversed(edits)}
    net = merge.net_changes(blobs, edits)
    return [FileChange(change.path, first_versions[change.path], change.new) for change in net]


def _refuse_to_apply_again(state: RunState) -> None:
    run = state.folder.id
    if state.ledger.is_applied:
        raise Invalid(f"Run {run} has been applied already.", f"`planexec undo {run}` takes it back.")
    state.refuse_if_undone()


def _toggle_apply(journal: Journal, last: events.Applied, *, force: bool) -> UndoResult:
    blobs = users_tree(journal)
    reversal = plan_reversal(blobs, last.changes, force=force, adds_work=not last.applied)
    _refuse_if_in_the_way(reversal, journal.folder.id, force=force)
    if last.applied and last.changes and not reversal.changes:
        raise _nothing_to_take_back(journal.folder.id, [], had_changes=True)
    copies = keep_copies(journal, blobs, reversal.overwritten)
    applied = events.Applied(not last.applied, reversal.changes, last.is_edited, copies)
    write_to_tree(blobs, applied, journal.add)
    return _outcome(journal, applied)


def _nothing_to_take_back(run: str, left: list[str], *, had_changes: bool) -> Invalid:
    if had_changes:
        advice = "If it is stashed, or on another branch, go back to it first."
        return Invalid(f"Nothing was undone, because the work of run {run} is not in the tree.", advice)
    if left:
        cause = f"Run {run} changed no file for certain. These were {UNCLAIMED}: {list_some(left)}."
        return Invalid(cause, f"`planexec undo {run} --all` takes them back.")
    return Invalid(f"Run {run} changed no file.", "`planexec runs` lists the others.")


def _refuse_if_in_the_way(reversal: Reversal, run: str, *, force: bool) -> None:
    """Raise Stop if the reversal would replace someone else's files or, without `force`, their edits."""
    if reversal.obstacles:
        cause = f"Nothing was restored, because these are in the way: {list_some(reversal.obstacles)}."
        raise Stop(Status.FAILED, cause, f"Move them aside, then `planexec undo {run}`.")
    if reversal.conflicts and not force:
        paths = list_some(reversal.conflicts)
        cause = f"Nothing was restored, because the run's lines have been edited since: {paths}."
        raise Stop(Status.FAILED, cause, f"`planexec undo {run} --force` restores them too, and keeps a copy.")


def _outcome(journal: Journal, event: events.Undone | events.Applied) -> UndoResult:
    if isinstance(event, events.Applied):
        return UndoResult(event.applied, event.changes, event.copies, applied_run=journal.folder.id)
    worktree = journal.setup.worktree
    return UndoResult(not event.undone, event.changes, event.copies, worktree.branch if worktree else None)
