"""PreToolUse on ExitPlanMode: keep the plan, and show how to hand it off."""

import shlex
from pathlib import Path
from typing import Any

from planexec.config.load import load
from planexec.files import read_text, read_text_if_present
from planexec.plans import export


def save_plan(event: dict[str, Any]) -> dict[str, Any]:
    call = event["tool_input"]
    body = call.get("plan") or read_text(Path(call["planFilePath"]))
    if not body.strip():
        return {}

    cwd = Path(event.get("cwd") or ".").resolve()
    config = load(cwd)
    text = export.with_provenance(body.strip() + "\n", "", event.get("model", ""), config.project, labelled=False)
    path = config.settings.plans_folder(config.project.workdir) / export.file_name(text)
    is_already_saved = read_text_if_present(path) == text
    if not is_already_saved:
        path = export.save(text, path)

    if path.is_relative_to(cwd):
        path = path.relative_to(cwd)
    command = f"planexec handoff {shlex.quote(str(path))}"
    return {"systemMessage": f"Plan saved. To execute it on a cheaper model: {command}"}
