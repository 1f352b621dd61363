"""Takes a run's changes back, or brings them back again."""

from collections.abc import Collection
from os import fsdecode
from pathlib import Path

from planexec import events as e
from planexec.errors import Invalid, Status, Stop
from planexec.store.snapshots import ABSENT, Change, is_within
from planexec.store.workspace import Workspace


def undo(workspace: Workspace, *, force: bool = False) -> list[str]:
    """The paths restored. With `force`, later edits to the run's files are set aside too, and come back with it."""
    record, snapshots, root = workspace.record, workspace.snapshots, workspace.project.root
    run, is_undone = record.started.run, record.result.undone
    workspace.settle()
    if not (paths := {change.path for change in workspace.changes()}):
        raise Invalid(f"Run {run} changed no file.", "`planexec runs` lists the others.")
    if not root.is_dir():
        raise Invalid(f"{root} is gone.", f"`planexec show {run} --diff` has the changes.")

    now = snapshots.take()
    expected, target = (workspace.before, workspace.after) if is_undone else (workspace.after, workspace.before)
    needed = [change for change in snapshots.changes(now, target, everything=True) if change.path in paths]
    since = snapshots.changes(expected, now)
    wanted, litter = {change.path for change in needed}, record.litter.keys() - set(record.result.changed)
    edited = ({change.path for change in since} | record.shared) & wanted
    others = {change.path for change in since} - paths | set(map(fsdecode, now.unheld))

    if blocking := sorted(_in_the_way(needed, others, root) - litter):
        raise Stop(Status.FAILED, _refusal(blocking), f"Move them aside, then `planexec undo {run}`.")
    if (blocking := sorted(edited - litter)) and not force:
        advice = f"`planexec undo {run} --force` restores them too, and can also be taken back."
        raise Stop(Status.FAILED, _refusal(blocking), advice)
    if blocking:
        workspace.adopt("before" if is_undone else "after", now, [c for c in since if c.path in blocking])
    restored = [c for c in needed if not (c.path in litter and (c.path in edited or c.path in others))]
    snapshots.restore(target, restored)
    workspace.emit(e.Undone(not is_undone))
    return [change.path for change in restored]


def _in_the_way(needed: Collection[Change], others: set[str], root: Path) -> set[str]:
    """Files that are not the run's, where one of the run's files or folders has to go."""
    wanted = {change.path for change in needed}
    files = {path for path in others if (root / path).is_symlink() or (root / path).is_file()}
    unseen = {change.path for change in needed if change.old.mode == ABSENT and (root / change.path).is_file()}
    return unseen | {path for path in others if is_within(path, wanted)} | {p for p in wanted if is_within(p, files)}


def _refusal(paths: list[str]) -> str:
    return f"Nothing was restored, because these have changed since: {', '.join(paths[:20])}."
