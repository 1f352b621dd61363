"""The cold read: the model that would execute, with the plan and no history, says whether it can proceed."""

from typing import Any

from planexec import events as e
from planexec.claude import options
from planexec.claude.brief import Duty, Equipment, Tool
from planexec.claude.session import Session
from planexec.errors import Status, Stop
from planexec.results import Question
from planexec.workflow.consulting import advisor_tools, list_schema, send_until_called
from planexec.workflow.read_only import expecting_no_change
from planexec.workflow.run import Run

_MOST_HINTS = 40
_SCHEMA = list_schema("questions", step={"type": ["string", "integer"]}, question={"type": "string"})


async def cold_read(run: Run) -> tuple[Session, list[Question]]:
    """The reader's session, still locked, and what blocks it."""
    verdicts: list[list[Question]] = []

    async def take(arguments: dict[str, Any]) -> str:
        verdicts.append([Question(str(asked["step"]), asked["question"]) for asked in arguments["questions"]])
        return run.say("tools.md", tool=None)

    hints, model = run.lint.unresolved[:_MOST_HINTS], run.cast.executor
    run.emit(e.PhaseBegan("check", str(model)))
    verdict = Tool("verdict", run.say("tools.md", tool="verdict"), _SCHEMA, take, ends_turn=True)
    prompt = run.say("cold-read.md", task=run.task, plan=run.plan_for_models, hints=hints, scope=run.partial_scope)
    async with expecting_no_change(run, "the cold read"):
        session = await run.open_session(
            Duty("check", model), Equipment(options.WORKING, [verdict, *advisor_tools(run)])
        )
        await send_until_called(run, session, prompt, verdict)
    if not verdicts:
        cause = f"{model.id} gave no verdict, so the plan has not passed; nothing was written."
        raise Stop(Status.UNDERSPECIFIED, cause, "Try again with `planexec resume RUN`, perhaps with another --exec.")
    questions = [question for given in verdicts for question in given]
    run.emit(e.Asked(tuple(questions)))
    return session, questions


def lint_questions(run: Run) -> list[Question]:
    """What the lint holds against a plan, in the form that a cold reader would put it."""
    findings = run.lint.findings if run.record.started.strict else run.lint.errors
    steps = (run.plan.step_at(finding.line or 0) for finding in findings)
    return [Question(str(step.number) if step else "", f.message) for step, f in zip(steps, findings, strict=True)]


def did_not_pass(run: Run) -> Stop:
    command = "check" if run.record.kind == "check" else "resume RUN"
    again = f"`planexec {command}{f' {run.record.result.plan}' if command == 'check' else ''}`"
    cause = "The plan did not pass its check, and nothing was written."
    return Stop(Status.UNDERSPECIFIED, cause, f"Settle the questions in {run.record.result.plan}, then {again}.")


async def check_only(run: Run) -> Status:
    run.reload_plan()
    if questions := lint_questions(run):
        run.emit(e.Asked(tuple(questions)))
    else:
        _, questions = await cold_read(run)
    if questions:
        raise did_not_pass(run)
    return Status.OK
