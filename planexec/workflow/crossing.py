"""From planner to executor: a switch inside the session, or a handoff to a fresh one."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from planexec import events as e
from planexec.claude.session import Session
from planexec.config.schema import Route
from planexec.files import replace_bytes
from planexec.results import Question
from planexec.workflow.cold_read import cold_read, did_not_pass, lint_questions
from planexec.workflow.execution import Executor
from planexec.workflow.planning import Planner
from planexec.workflow.quoting import quote_run
from planexec.workflow.run import Run


async def cross_over(run: Run, planner: Planner, executor: Executor) -> None:
    """Starts execution, unless the plan is changed on the way and must be approved again."""
    if run.record.via != "handoff" and not await planner.surviving_session():
        _reroute(run, "handoff", "Claude Code no longer has the planner's session")

    # A person who approved the plan has seen its findings, and overruled them.
    was_read = run.record.kind == "run" and not run.record.preapproved
    reader, questions = None, [] if was_read else lint_questions(run)
    if questions:
        run.emit(e.Asked(tuple(questions)))
    elif run.record.via == "handoff" or run.settings.check:
        reader, questions = await cold_read(run)

    read = run.plan.text
    if questions and not await _go_ahead_despite(questions, run, planner):
        if reader:
            await reader.close()
        return

    run.emit(e.Asked(()))
    if run.record.via == "handoff":
        await planner.close()
        await executor.begin(reader, knows_plan=run.plan.text == read)
    else:
        if reader:
            await reader.close()
        session = await planner.surviving_session()
        assert session
        await _switch(run, session, executor)


async def _switch(run: Run, session: Session, executor: Executor) -> None:
    target, briefed = run.cast.executor, False
    if target.id != session.duty.model.id:

        def objection(usd: float | None) -> str | None:
            if reason := run.rules.against_model(run.rules.identify(target)) or run.rules.against_fee(usd):
                run.record_refusal(target, reason)
            return reason

        briefed = await session.switch(target, objection, executor.briefing())

    # After a switch Claude Code points the model at its own copy, which must not compete with an edited plan.
    draft = Path(run.record.draft) if run.record.draft else None
    knows_plan = bool(draft and draft.is_file() and draft.read_bytes().strip() == run.plan.body.strip().encode())
    if draft and not knows_plan:
        replace_bytes(draft, run.plan.body.encode())
    await executor.begin(session, knows_plan=knows_plan, briefed=briefed)


async def _go_ahead_despite(questions: Sequence[Question], run: Run, planner: Planner) -> bool:
    """False when the plan has been mended instead, and needs a new reader."""
    if planner.can_repair:
        await planner.repair(questions)
        return False
    chose_handoff = run.record.kind == "run" and run.settings.via == "auto" and run.record.via == "handoff"
    if chose_handoff and not run.settings.check and not run.lint.errors:
        switch = quote_run(run, "switch").of("switch")
        if switch.fits and not run.rules.against_fee(switch.one_off_usd) and await planner.surviving_session():
            _reroute(run, "switch", "the plan did not pass a cold read, so the planner's history goes along")
            return True

    match await run.user.remedy(run.plan_path, questions):
        case "go":
            return True
        case "edited":
            run.reload_plan()
            return False
        case "answer" if answers := await run.user.answer(questions):
            via, commands = run.record.via, run.record.commands
            assert via
            appendix = run.say("answers.md", pairs=zip(questions, answers, strict=True))
            run.export_plan(f"{run.plan.text.rstrip()}\n\n{appendix}\n")
            run.emit(e.Approved(via, commands))
            return True
    raise did_not_pass(run)


def _reroute(run: Run, route: Route, reason: str) -> None:
    run.emit(e.Quoted(msgspec.structs.replace(quote_run(run, route), reason=reason)))
    run.emit(e.Approved(route, run.record.commands))
