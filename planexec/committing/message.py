"""Each commit's message, and the status in its trailer: how far the checks vouch for the work."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from planexec.checks import file_kinds
from planexec.checks.findings import Reason
from planexec.committing.contents import Contents
from planexec.committing.repository import Files
from planexec.errors import Status
from planexec.files import read_text_if_present
from planexec.plans import document, titles
from planexec.store.git import Git
from planexec.store.runs import RunFolder
from planexec.store.state import RunState
from planexec.workspace import merge
from planexec.workspace.workspace import users_tree

_WIDTH = 72

EDITED = "edited"
"""The status of a commit that is not what passed."""
_ONLY_LACKS_NEW_EVIDENCE = {Reason.NOTHING_FAILS, Reason.NEW_TESTS_PASS, Reason.ONLY_SEARCHES}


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


def commit_message(states: Sequence[RunState], status: str) -> str:
    """Return the message for a run and its follow-ups."""
    first, *follow_ups = states
    items = [_without_label(step.title) for step in first.result.step_results if step.status == "done"]
    items += [title_of(state) for state in follow_ups]
    return _compose(title_of(first), items, _trailers(states, status))


def step_message(state: RunState, steps: Sequence[str], status: str) -> str:
    """Return the message for steps that share a checkpoint or, with none, for work that belongs to no step."""
    steps = [_without_label(title) for title in steps]
    subject = "; ".join(steps) or title_of(state)
    return _compose(subject, steps, _trailers([state], status))


def with_trailers(git: Git, message: str, states: Sequence[RunState], status: str) -> str:
    """Return the user's own message, with the runs' trailers after any that it has."""
    options = [f"--trailer={trailer}" for trailer in _trailers(states, status)]
    text = f"{message.rstrip()}\n".encode(errors="replace")
    return git.text("interpret-trailers", "--no-divider", *options, stdin=text)


def title_of(state: RunState) -> str:
    """Return one line that says what a run was for: a follow-up's request, or else the title of the plan."""
    started = state.setup.started
    plan = _plan_of(state.folder)
    candidates = [plan.title, started.task, plan.task, Path(state.result.plan or "").stem]
    if started.parent:
        candidates.insert(0, started.task)
    title = next((candidate for candidate in candidates if candidate.strip()), state.folder.id)
    return _one_line(title.strip().partition("\n")[0])


def _compose(subject: str, items: Sequence[str], trailers: Sequence[str]) -> str:
    subject = _one_line(subject)
    paragraphs = [textwrap.wrap(subject, _WIDTH, max_lines=1, placeholder="...")]
    if len(subject) > _WIDTH and len(items) < 2:
        paragraphs.append(textwrap.wrap(subject, _WIDTH))
    bullets = []
    for item in map(_one_line, items):
        if item != subject:
            bullets += textwrap.wrap(item, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_long_words=False)
    paragraphs += [bullets, list(trailers)]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _trailers(states: Sequence[RunState], status: str) -> list[str]:
    trailers = [f"Planexec-Run: {state.folder.id}" for state in states]
    trailers.append(f"Planexec-Status: {status}")
    for state in states:
        provenance = _plan_of(state.folder).provenance
        if provenance and provenance.planner:
            trailers.append(f"Planned-By: {provenance.planner}")
    for state in states:
        attempts = state.result.attempts
        trailers += [f"Executed-By: {attempt.model}" for attempt in attempts if not attempt.discarded]
    return list(dict.fromkeys(map(_one_line, trailers)))


def _plan_of(folder: RunFolder) -> document.Plan:
    return document.parse(read_text_if_present(folder.plan))


def _without_label(title: str) -> str:
    return titles.own_words(title, is_heading=True) or title


def _one_line(text: str) -> str:
    return " ".join(text.replace("\0", "").split())


def status_of(states: Sequence[RunState]) -> Status:
    """Return the last run's status, or `verified` if one run was and the later ones passed with its tests intact."""
    for position in reversed(range(len(states))):
        state = states[position]
        result = state.result
        if result.status is Status.VERIFIED and _keep_the_tests_of(state, states[position + 1 :]):
            return Status.VERIFIED
        old_tests_hold = result.changed_tests is None
        has_other_doubts = any(doubt.reason not in _ONLY_LACKS_NEW_EVIDENCE for doubt in result.doubts)
        if result.status is not Status.PASSED or has_other_doubts or not old_tests_hold:
            break
    return states[-1].result.status


def _keep_the_tests_of(verified: RunState, later: Sequence[RunState]) -> bool:
    """Say whether the later runs have left the lines of a run's tests as they were."""
    blobs = users_tree(verified)
    histories = merge.by_file(verified.ledger.work_between(0, with_unclaimed=True))
    for state in later:
        final = {change.path: change.new for change in state.ledger.work_between(0, with_unclaimed=True)}
        for path in filter(file_kinds.is_test, histories.keys() & final.keys()):
            blobs.copy_version(users_tree(state), final[path])
            if not merge.is_intact(blobs, histories[path], final[path]):
                return False
    return True
