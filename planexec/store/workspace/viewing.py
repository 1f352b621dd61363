"""The diff of a stored run, of one of its steps, or of one of its tries."""

from planexec.changes import FileChange
from planexec.errors import Invalid
from planexec.results import Result
from planexec.store.journal import Journal
from planexec.store.workspace.excerpt import Excerpt, make_excerpt
from planexec.store.workspace.workspace import Workspace


def diff_of(journal: Journal, *, step: int | None = None, attempt: int | None = None) -> str:
    workspace = Workspace(journal)
    return workspace.diff(_changes_to_show(journal, workspace, step, attempt))


def excerpt_of(journal: Journal, *, step: int | None = None, attempt: int | None = None) -> Excerpt:
    """Return as much of the same diff as a page can show."""
    workspace = Workspace(journal)
    return make_excerpt(workspace.blobs, _changes_to_show(journal, workspace, step, attempt))


def _changes_to_show(journal: Journal, workspace: Workspace, step: int | None, attempt: int | None) -> list[FileChange]:
    result = journal.receipt.result
    if attempt is not None:
        changes = workspace.changes(*_checkpoints_of_try(result, attempt))
    elif step is not None:
        changes = workspace.changes(*_checkpoints_of_step(result, step))
    else:
        changes = workspace.all_changes()
    unplanned_byproducts = journal.ledger.byproducts.difference(result.changed)
    return [change for change in changes if change.path not in unplanned_byproducts]


def _checkpoints_of_step(result: Result, number: int) -> tuple[int, int]:
    tried = {step.number: step.checkpoints for step in result.step_results if step.checkpoints}
    if number not in tried:
        advice = f"`planexec show {result.run}` lists the steps."
        raise Invalid(f"Run {result.run} did not get to report a step {number}.", advice)
    return tried[number]


def _checkpoints_of_try(result: Result, number: int) -> tuple[int, int]:
    checkpoints = result.attempts[number - 1].checkpoints if 1 <= number <= len(result.attempts) else None
    if checkpoints is None:
        raise Invalid(
            f"Run {result.run} has no diff of a try {number}.", f"`planexec show {result.run}` lists the tries."
        )
    return checkpoints
