"""Gives the parts their messages, as one commit or as one each."""

from typing import NamedTuple

from planexec.committing.contents import Contents
from planexec.committing.message import commit_message, step_message, with_trailers
from planexec.committing.repository import Files
from planexec.committing.status import EDITED, status_of
from planexec.errors import Status
from planexec.store.git import Git
from planexec.store.state.run_state import RunState


class Draft(NamedTuple):
    message: str
    files: Files
    status: str


def draft_commits(git: Git, contents: Contents, *, per_step: bool, message: str | None) -> list[Draft]:
    """Return the commits to make, none of which is empty."""
    if not contents.final:
        return []
    parts = list(zip(contents.parts, contents.by_part, strict=True))
    if per_step:
        drafts = []
        for part, files in parts:
            status = _status([part.state], contents)
            drafts.append(Draft(step_message(part.state, part.steps, status), files, status))
        return [draft for draft in drafts if draft.files]

    # The changes of an applied family are all recorded on its last run, and are the work of every one.
    states = list(dict.fromkeys(part.state for part, files in parts if files or part.state.setup.worktree))
    status = _status(states, contents)
    text = with_trailers(git, message, states, status) if message else commit_message(states, status)
    return [Draft(text, contents.final, status)]


def _status(states: list[RunState], contents: Contents) -> str:
    status = status_of(states)
    has_passed = status in (Status.VERIFIED, Status.PASSED)
    is_applied_with_edits = any(run.ledger.last_apply and run.ledger.last_apply.is_edited for run in states)
    if has_passed and (contents.differs_from_what_passed or is_applied_with_edits):
        return EDITED
    return status
