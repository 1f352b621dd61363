"""What can be done with a run that has ended."""

from enum import StrEnum

from rich.console import Console

from planexec.errors import Status
from planexec.results import Result
from planexec.ui.console import say_labelled

_FINISHED = (Status.VERIFIED, Status.PASSED, Status.UNVERIFIED, Status.NOTHING_TO_DO)


class Action(StrEnum):
    """The value is the label in the menu, and its first letter is the key."""

    DIFF = "diff"
    FOLLOW = "follow up"
    APPLY = "apply"
    COMMIT = "commit"
    UNDO = "undo"


_COMMANDS = {
    Action.DIFF: "planexec show {run} --diff  # or --full",
    Action.FOLLOW: 'planexec follow --run {run} "<what else>"',
    Action.APPLY: "planexec apply {run}",
    Action.COMMIT: "planexec commit {run}",
    Action.UNDO: "planexec undo {run}",
}


def next_actions(result: Result) -> list[Action]:
    """Return what makes sense for this outcome. How to resume is left to the error, which knows the flags needed."""
    if result.undone:
        return []
    is_finished = result.status in _FINISHED and bool(result.attempts)
    is_follow_up = result.parent is not None
    has_changes = bool(result.changed or result.unclaimed)
    has_work = has_changes or is_follow_up
    is_in_worktree = result.branch is not None and not result.applied

    actions = []
    if has_changes:
        actions.append(Action.DIFF)
    if is_finished:
        actions.append(Action.FOLLOW)
    if is_finished and has_work:
        actions.append(Action.APPLY if is_in_worktree else Action.COMMIT)
    # A worktree that is not wanted can just be left, but a follow-up in one stands on work that may be.
    if has_changes and (is_follow_up or not is_in_worktree):
        actions.append(Action.UNDO)
    return actions


def show_next_commands(console: Console, result: Result, name: str) -> None:
    """Print the command for each action, with `name` standing for the run."""
    commands = [_COMMANDS[action].format(run=name) for action in next_actions(result)]
    if not commands:
        return
    first, *others = commands
    say_labelled(console, "Next", first)
    for command in others:
        say_labelled(console, "", command)
