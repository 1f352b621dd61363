"""Pieces for writing scripts."""

import re
import threading
from collections.abc import Callable
from pathlib import Path

from planexec.testing.messages import Call, Failure, Reply, Request, Script, Stall, call, say

VERDICT = "mcp__planexec__verdict"


def plan_file(request: Request) -> str:
    """Where Claude Code told the planner to write."""
    return str(re.findall(r"(?:at|in) (/\S+/plans/\S+?\.md)", request.text)[-1])


def workdir(request: Request) -> Path:
    return Path(re.findall(r"Primary working directory: (.+)", f"{request.system}\n{request.text}")[-1].strip())


def hand_in(plan: str) -> Callable[[Request], Reply]:
    return lambda request: Reply(
        calls=(Call("Write", {"file_path": plan_file(request), "content": plan}), Call("ExitPlanMode", {}))
    )


def verdict(*questions: tuple[str, str]) -> Reply:
    return call(VERDICT, questions=[{"step": step, "question": question} for step, question in questions])


def in_turn(*replies: Reply | Failure | Stall | Script) -> Script:
    """Gives each reply once, in order, and after that says that it is done."""
    remaining, lock = iter(replies), threading.Lock()

    def script(request: Request) -> Reply | Failure | Stall:
        with lock:
            reply = next(remaining, say("Done."))
        return reply(request) if callable(reply) else reply

    return script


def by_model(**scripts: Script) -> Script:
    """`by_model(opus=..., haiku=...)`: each request goes to the script whose name is in its model's."""

    def script(request: Request) -> Reply | Failure | Stall:
        chosen = next((script for name, script in scripts.items() if name in request.model), None)
        return chosen(request) if chosen else Failure(400, "invalid_request_error", f"no script for {request.model}")

    return script
