"""Gives the parts their messages, as one commit or as one each."""

from typing import NamedTuple

from planexec.committing.contents import Contents
from planexec.committing.message import commit_message, step_message
from planexec.committing.repository import Files


class Draft(NamedTuple):
    message: str
    files: Files


def draft_commits(contents: Contents, *, per_step: bool, message: str | None) -> list[Draft]:
    """Return the commits to make, none of which is empty."""
    if not contents.final:
        return []
    parts = list(zip(contents.parts, contents.by_part, strict=True))
    if per_step:
        return [Draft(step_message(part.journal, part.steps), files) for part, files in parts if files]

    # The changes of an applied family are all recorded on its last run, and are the work of every one.
    journals = [part.journal for part, files in parts if files or part.journal.setup.worktree]
    distinct = list(dict.fromkeys(journals))
    return [Draft(message or commit_message(distinct), contents.final)]
