"""Pieces for writing scripts."""

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from planexec.testing.messages import Call, Failure, Reply, Request, Script, Stall, call, say

VERDICT = "mcp__planexec__verdict"
RULING = "mcp__planexec__ruling"
REPORT = "mcp__planexec__report"


def plan_file(request: Request) -> str:
    """Return where Claude Code told the planner to write."""
    return str(re.findall(r"(?:at|in|Edit) (/\S+/plans/\S+?\.md)", request.text)[-1])


def workdir(request: Request) -> Path:
    return Path(re.findall(r"Primary working directory: (.+)", f"{request.system}\n{request.text}")[-1].strip())


def hand_in(plan: str) -> Callable[[Request], Reply]:
    def reply(request: Request) -> Reply:
        file = plan_file(request)
        calls = [Call("Write", {"file_path": file, "content": plan}), Call("ExitPlanMode", {})]
        if "after a Read of its first line" in request.latest:
            calls.insert(0, Call("Read", {"file_path": file, "limit": 1}))
        return Reply(calls=tuple(calls))

    return reply


def verdict(*questions: tuple[str, str]) -> Reply:
    return call(VERDICT, questions=[{"step": step, "question": question} for step, question in questions])


def ruling(*, accept: bool, reason: str = "That is what the plan says.") -> Reply:
    return call(RULING, accept=accept, reason=reason)


def report(step: int = 1, outcome: str = "done", note: str = "") -> Reply:
    return call(REPORT, step=step, outcome=outcome, note=note)


def usage_limit(resets_at: int) -> Failure:
    """Return the refusal of an account that has used up its five hours."""
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": str(resets_at),
    }
    return Failure(429, "rate_limit_error", headers=headers)


def spend_cap(resets_at: float) -> Failure:
    """Return the refusal of an organization at its monthly spend cap: a 429 whose only date is in its message."""
    when = time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(resets_at))
    message = f"You have reached your API usage limits. You will regain access on {when}."
    return Failure(429, "rate_limit_error", message, details={"error_code": "enforced_spend_limit_reached"})


def rate_limit(retry_after: int | None = None) -> Failure:
    """Return a 429 that asks for a wait of so many seconds, or for none in particular."""
    headers = {}
    if retry_after is not None:
        headers["retry-after"] = str(retry_after)
    return Failure(429, "rate_limit_error", "Too many tokens a minute", headers)


def overload(*, mid_stream: bool = False, after_text: str = "") -> Failure:
    """Return an overload: as HTTP 529, as the first event of a stream, or once the model has said something."""
    return Failure(529, "overloaded_error", "Overloaded", mid_stream=mid_stream, after_text=after_text)


def dropped_connection() -> Failure:
    return Failure(0, hangs_up=True)


def together(*replies: Reply | Callable[[Request], Reply]) -> Callable[[Request], Reply]:
    """Return a script that makes the calls of several replies in one response."""

    def script(request: Request) -> Reply:
        calls: list[Call] = []
        for reply in replies:
            calls += reply(request).calls if callable(reply) else reply.calls
        return Reply(calls=tuple(calls))

    return script


def step_asked_for(request: Request) -> int | None:
    """Return the step that planexec has last told an executor to do, or None once all are reported."""
    instruction = r"Do these steps and no others.*\n- STEP (\d+)|(?:is|report) STEP (\d+)|STEP (\d+) is not reported"
    found = list(re.finditer(f"{instruction}|that was the last step|Every step has been reported", request.text))
    if not found or found[-1].lastindex is None:
        return None
    return int(found[-1][found[-1].lastindex])


def in_turn(*replies: Reply | Failure | Stall | Script) -> Script:
    """Return a script that gives each reply once, in order, and after that says that it is done."""
    remaining = iter(replies)
    lock = threading.Lock()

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
