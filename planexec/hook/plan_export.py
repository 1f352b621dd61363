"""PreToolUse on ExitPlanMode: keep the plan, and offer to hand it off."""

import os
import shlex
from pathlib import Path
from typing import Any

from planexec.board import Board
from planexec.config.load import Config, load
from planexec.files import read_text, read_text_if_present
from planexec.hook.session import starting_folder
from planexec.plans import export


def offer_plan(event: dict[str, Any]) -> dict[str, Any]:
    call = event["tool_input"]
    body = call.get("plan") or read_text(Path(call["planFilePath"]))
    if not body.strip():
        return {}

    cwd = starting_folder(event)
    config = load(cwd)
    path = save_plan(body, event.get("model", ""), config)
    if "CLAUDE_PLUGIN_ROOT" not in os.environ:  # the hooks alone are installed
        shown = path.relative_to(cwd) if path.is_relative_to(cwd) else path
        command = f"planexec handoff {shlex.quote(str(shown))}"
        return {"systemMessage": f"Plan saved. To execute it on a cheaper model: {command}"}

    board = Board(event["session_id"])
    board.write("draft", call.get("planFilePath") or str(path))
    board.write("offer", f"Hand this plan to {executor_of(config)}")
    return {"systemMessage": f"Plan saved. To have {executor_of(config)} carry it out: Esc, then /planexec:handoff"}


def executor_of(config: Config) -> str:
    return config.settings.exec if "exec" in config.sources else "haiku"


def save_plan(body: str, planner: str, config: Config) -> Path:
    """Return the file that holds a plan. One that is there already is not saved again."""
    text = export.with_provenance(body.strip() + "\n", "", planner, config.project, labelled=False)
    path = config.settings.plans_folder(config.project.workdir) / export.file_name(text)
    for saved in path.parent.glob(f"{path.stem}*.md"):
        if read_text_if_present(saved).endswith(f"\n{body.strip()}\n"):
            return saved
    return export.save(text, path)
