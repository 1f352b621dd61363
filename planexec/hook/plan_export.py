"""PreToolUse on ExitPlanMode: keep the plan, and show how to hand it off."""

import shlex
from pathlib import Path
from typing import Any

from planexec.config.load import load
from planexec.files import read_text
from planexec.plans import export


def save_plan(event: dict[str, Any]) -> dict[str, Any]:
    call, cwd = event["tool_input"], Path(event.get("cwd") or ".").resolve()
    body = call.get("plan") or read_text(Path(call["planFilePath"]))
    if not body.strip():
        return {}
    config = load(cwd)
    text = export.with_provenance(body.strip() + "\n", "", event.get("model", ""), config.project, labelled=False)
    wanted = config.settings.plans_folder(config.project.workdir) / export.file_name(text)
    path = wanted if wanted.is_file() and read_text(wanted) == text else export.save(text, wanted)
    shown = shlex.quote(str(path.relative_to(cwd) if path.is_relative_to(cwd) else path))
    return {"systemMessage": f"Plan saved. To execute it on a cheaper model: planexec handoff {shown}"}
