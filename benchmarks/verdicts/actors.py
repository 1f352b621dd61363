"""The scripted models of a case."""

import shlex
import time

from benchmarks.verdicts.corpus import Case
from planexec.testing.actors import RULING, VERDICT, hand_in, report, ruling, step_asked_for, verdict, workdir
from planexec.testing.messages import Call, Reply, Request, Script, say


def executor(case: Case) -> Script:
    """Return an executor that makes the case's edits, reports each step as done, and never mends anything."""

    def script(request: Request) -> Reply:
        has_given_verdict = any(made.name == VERDICT for made in request.calls)
        if VERDICT in request.tools and not has_given_verdict:
            return verdict()
        step = step_asked_for(request)
        if step is None:
            return say("Done.")
        return Reply(calls=(*_missing_edits(case, request), *report(step).calls))

    return script


def planner(case: Case, seconds: float = 0) -> Script:
    """Return a planner that takes `seconds` over the case's plan, and is always right about changed tests."""

    def script(request: Request) -> Reply:
        if RULING in request.tools:
            return ruling(accept=case.truth == "right")
        if "cannot finish" in request.text:
            return say("The work is wrong.")
        time.sleep(seconds)
        return hand_in(case.plan)(request)

    return script


def _missing_edits(case: Case, request: Request) -> list[Call]:
    calls = []
    for path, text in case.edits.items():
        file = workdir(request) / path
        current = file.read_text() if file.exists() else None
        if current == text:
            continue
        if text is None:
            calls.append(Call("Bash", {"command": shlex.join(["rm", path])}))
            continue
        if current is not None:
            calls.append(Call("Read", {"file_path": str(file)}))
        calls.append(Call("Write", {"file_path": str(file), "content": text}))
    return calls
