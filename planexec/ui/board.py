"""Keeps the Claude Code session that has handed a plan off informed of its run."""

from contextlib import suppress

from planexec import events
from planexec.board import Board
from planexec.prompts import Templates
from planexec.store.state import RunState
from planexec.ui.console import text
from planexec.ui.receipt import brief_facts, headline
from planexec.ui.status import status_line


def post_progress(session: str, state: RunState, event: events.Event) -> None:
    board = Board(session)
    with suppress(OSError):  # the run matters more than the telling
        match event:
            case events.Ready():  # a run that is refused does not take the place of the one before
                board.write("run", state.folder.id)
                board.write("news", _news(state, receipt=""))
            case events.PhaseBegan() | events.ToolUsed() | events.Spent():
                board.write("status", text(status_line(state)).plain)
            case events.StepDone():
                progress = state.progress
                board.write("notice", f"{len(progress.done_steps)} of {len(progress.steps_to_do)} steps done")
            case events.Ended():
                receipt = _receipt(state)
                board.write("status", "")
                board.write("news", _news(state, receipt))
                board.write("notice", receipt)


def _receipt(state: RunState) -> str:
    result = state.result
    lines = [f"{result.status}: {headline(result)}"]
    lines += [f"{label:<10}{value}" for label, value in brief_facts(state)]
    if result.questions:
        lines += [f"? {asked.question} {' / '.join(asked.options)}".rstrip() for asked in result.questions]
        lines.append("Answer with /planexec:tell.")
    return text("\n".join(lines)).plain


def _news(state: RunState, receipt: str) -> str:
    return Templates().render("handed-off.md", run=state.folder.id, receipt=receipt)
