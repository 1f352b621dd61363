"""How the runs of a chain find each other."""

from collections.abc import Sequence

from planexec.store.runs import Runs
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup


def open_closing_run(setup: Setup) -> RunState:
    """Return the journal of the run that closes this run's chain, as it is on disk."""
    return RunState(Runs(setup.origin).find(setup.started.chain))


def open_ancestors(setup: Setup) -> list[RunState]:
    """Return the runs that this one builds on and that have a worktree, each after those that it builds on."""
    runs = Runs(setup.origin)
    ancestors = [RunState(runs.find(run)) for run in setup.started.after]
    ancestors.sort(key=lambda ancestor: len(ancestor.setup.started.after))
    return [ancestor for ancestor in ancestors if ancestor.setup.worktree]


def latest_among(states: Sequence[RunState]) -> list[RunState]:
    """Return those of the runs on which none of the others builds."""
    built_on: set[str] = set()
    for state in states:
        built_on.update(state.setup.started.after)
    return [state for state in states if state.folder.id not in built_on]
