"""What the plugin tells a session of its run: the person as it happens, and the model with their next prompt."""

import os
from pathlib import Path
from typing import Any

from planexec.board import Board
from planexec.project import Project


def starting_folder(event: dict[str, Any]) -> Path:
    """Return the folder that the session began in, unless it has left that checkout. Its `cwd` follows each `cd`."""
    current = Path(event.get("cwd") or ".").resolve()
    first = Path(os.environ.get("CLAUDE_PROJECT_DIR") or current).resolve()
    if current.is_relative_to(first) and Project(current).root == Project(first).root:
        return first
    return current


def watch_for_notices(event: dict[str, Any]) -> dict[str, Any]:
    notice = Board(event["session_id"]).file_of("notice")
    notice.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "watchPaths": [str(notice)]}}


def show_notice(event: dict[str, Any]) -> dict[str, Any]:
    board = Board(event["session_id"])
    if event.get("file_path") != str(board.file_of("notice")) or _has_mod():
        return {}
    return {"systemMessage": " ".join(f"planexec: {board.read('notice')}".split())}


def pass_news_on(event: dict[str, Any]) -> dict[str, Any]:
    board = Board(event["session_id"])
    board.write("offer", "")  # or a digit that begins a later prompt would press the button
    news = board.read("news")
    if news == board.read("told"):
        return {}
    board.write("told", news)
    response: dict[str, Any] = {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": news}}
    if not _has_mod() and board.read("notice"):  # it was on the screen for only a few seconds
        response["systemMessage"] = f"planexec: {board.read('notice')}"
    return response


def withdraw_offer(event: dict[str, Any]) -> dict[str, Any]:
    """The plan has been approved, so the session itself is carrying it out."""
    Board(event["session_id"]).write("offer", "")
    return {}


def find_board(event: dict[str, Any]) -> dict[str, Any]:
    """Tell the mod where the files are that it shows."""
    return {"prefix": str(Board(event["session_id"]).prefix)}


def _has_mod() -> bool:
    return "PLANEXEC_MOD" in os.environ
