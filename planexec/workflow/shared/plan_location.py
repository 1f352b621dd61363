"""Where a model can find a plan that it was handed, and the documents beside it."""

from pathlib import Path

from planexec.store.state.run_state import RunState


def plan_location(state: RunState) -> Path | None:
    """Return the file that a handoff was given: the worktree's copy, if there is one."""
    setup = state.setup
    if setup.started.kind not in ("handoff", "check") or setup.started.parent or not state.planning.paths:
        return None
    given = setup.relocate(str(setup.origin.workdir / state.planning.paths[0])).resolve()
    if not given.is_relative_to(setup.origin.root):
        return given
    in_runs_tree = setup.project.root / given.relative_to(setup.origin.root)
    return in_runs_tree if in_runs_tree.exists() else given
