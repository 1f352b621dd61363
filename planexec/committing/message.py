"""A commit's message, from the plan and the journal."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from planexec.files import read_text_if_present
from planexec.plans import document, titles
from planexec.store.git import Git
from planexec.store.runs import RunFolder
from planexec.store.state.run_state import RunState

_WIDTH = 72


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
