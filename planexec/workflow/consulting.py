"""Fresh, read-only calls to another model: the advisor and the reviewer."""

from collections.abc import Collection
from typing import Any

from planexec import events as e
from planexec.claude import options
from planexec.claude.brief import Duty, Equipment, Tool
from planexec.claude.session import Session
from planexec.errors import Status, Stop
from planexec.results import Finding
from planexec.store.snapshots import Change
from planexec.workflow.coverage import take_stock
from planexec.workflow.run import Run

MOST_CONSULTATIONS = 3
SEVERITIES = ("critical", "high", "medium", "low")
_LONGEST_DIFF = 120_000


def list_schema(name: str, /, **fields: dict[str, Any]) -> dict[str, Any]:
    item = {"type": "object", "properties": fields, "required": list(fields)}
    return {"type": "object", "properties": {name: {"type": "array", "items": item}}, "required": [name]}


async def send_until_called(run: Run, session: Session, prompt: str, tool: Tool) -> None:
    """A model that answers in prose is reminded once."""
    await session.send(prompt)
    if not session.gate.finished:
        await session.send(run.say("insist.md", tool=tool.name))


def diff_for_models(run: Run, changes: Collection[Change]) -> str:
    patch = run.workspace.patch(changes)
    if len(patch) <= _LONGEST_DIFF:
        return patch
    return run.say("long-diff.md", start=patch[:_LONGEST_DIFF], paths=[change.path for change in changes])


def advisor_tools(run: Run) -> list[Tool]:
    if not (advisor := run.cast.advisor):
        return []

    async def advise(arguments: dict[str, Any]) -> str:
        if run.record.consultations >= MOST_CONSULTATIONS:
            return run.say("denied.md", why="advice-used-up")
        run.emit(e.PhaseBegan("advisor", str(advisor)))
        diff = diff_for_models(run, await take_stock(run))
        prompt = run.say(
            "advise.md", question=arguments["question"], task=run.task, plan=run.plan_for_models, diff=diff
        )
        try:
            session = await run.open_session(Duty("advisor", advisor), Equipment(options.LOOKING))
            advice = (await session.send(prompt)).text
            await session.close()
        finally:
            run.emit(e.PhaseBegan("execute", str(run.record.executor)))
        return advice

    schema = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}
    return [Tool("advisor", run.say("tools.md", tool="advisor"), schema, advise)]


async def review(run: Run, work: Collection[Change]) -> list[Finding]:
    """The findings that send the work back."""
    reviewer, findings = run.cast.reviewer, list[Finding]()
    assert reviewer

    async def take(arguments: dict[str, Any]) -> str:
        for found in arguments["findings"]:
            is_serious = found["severity"] in SEVERITIES[:2]
            findings.append(
                Finding("error" if is_serious else "info", f"review-{found['severity']}", None, found["finding"])
            )
        return run.say("tools.md", tool=None)

    run.emit(e.PhaseBegan("review", str(reviewer)))
    schema = list_schema("findings", severity={"enum": list(SEVERITIES)}, finding={"type": "string"})
    tool = Tool("findings", run.say("tools.md", tool="findings"), schema, take, ends_turn=True)
    diff = diff_for_models(run, work)
    prompt = run.say("review.md", task=run.task, plan=run.plan_for_models, diff=diff, scope=run.partial_scope)
    session = await run.open_session(Duty("review", reviewer), Equipment(options.LOOKING, [tool]))
    await send_until_called(run, session, prompt, tool)
    await session.close()
    if not session.gate.finished:
        raise Stop(Status.FAILED, f"The reviewer, {reviewer.id}, gave no findings list.", "Try `planexec resume RUN`.")
    run.emit(e.Reviewed(tuple(findings)))
    return [finding for finding in findings if finding.level == "error"]
