"""The diff of a stored run, of one of its steps, or of one of its tries."""

from planexec.changes import FileChange
from planexec.errors import Invalid
from planexec.results import Result
from planexec.store.state.run_state import RunState
from planexec.store.workspace.workspace import Workspace


def changes_to_show(
    state: RunState, *, step: int | None = None, attempt: int | None = None, with_unclaimed: bool = False
) -> list[FileChange]:
    workspace = Workspace(state)
    result = state.result
    if attempt is not None:
        return workspace.changes(*_checkpoints_of_try(result, attempt), with_unclaimed=with_unclaimed)
    if step is not None:
        return workspace.changes(*_checkpoints_of_step(result, step), with_unclaimed=with_unclaimed)
    return workspace.all_changes(with_unclaimed=with_unclaimed)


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
