"""The quote, and the user's word on the plan."""

import msgspec

from planexec import events as e
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.names import refuse_mistyped
from planexec.policy.commands import is_allowed
from planexec.results import Quote
from planexec.user import Change, Go, Proposal, Revise, Save
from planexec.workflow.planning import Planner
from planexec.workflow.preflight import choose_cast
from planexec.workflow.quoting import quote_run
from planexec.workflow.run import Run


async def approve(run: Run, planner: Planner) -> bool:
    """False when the user keeps the plan and stops."""
    if run.record.via:
        return True
    if run.record.kind == "handoff" or run.record.preapproved:
        # Naming a plan, like --yes, approves its edits and not its commands.
        _settle(run, quote_run(run), await _vetted_commands(run))
        return True

    while True:
        run.emit(e.PhaseBegan("approve"))
        shown, findings = _own_commands(run), tuple(run.lint.findings)
        quote = quote_run(run)
        proposal = Proposal(run.plan_path, run.plan.body, findings, quote, str(run.cast.executor), shown)
        decision = await run.user.approve(proposal)
        run.reload_plan()
        match decision:
            case Go():
                # Quoted again, since the cache may have gone cold while the user was reading.
                approved = [command for command in _own_commands(run) if command in shown or _is_allowed(run, command)]
                _settle(run, quote_run(run), tuple(approved))
                return True
            case Save():
                return False
            case Revise(feedback):
                await planner.revise(feedback)
                await planner.lint_and_mend()
            case Change():
                await _change(run, decision)


def _settle(run: Run, quote: Quote, plan_commands: tuple[str, ...]) -> None:
    for command in _own_commands(run):
        if command not in plan_commands:
            run.note("unapproved-command", f"the plan's check `{command}` is not run, since nobody approved it")
    run.emit(e.Quoted(quote))
    run.emit(e.Approved(quote.route, run.settings.verify or plan_commands))


def _own_commands(run: Run) -> tuple[str, ...]:
    """The plan's checks, which count only where none is configured."""
    return () if run.settings.verify else tuple(run.plan.commands)


async def _vetted_commands(run: Run) -> tuple[str, ...]:
    commands = _own_commands(run)
    unruled = [command for command in commands if not _is_allowed(run, command)]
    if unruled and not run.record.preapproved and await run.user.approve_commands(unruled):
        return commands
    return tuple(command for command in commands if command not in unruled)


def _is_allowed(run: Run, command: str) -> bool:
    allow = [*run.settings.allow, *claude_files.all_rules(run.origin, "allow")]
    return is_allowed(command, allow, claude_files.all_rules(run.origin, "ask", "deny"))


async def _change(run: Run, change: Change) -> None:
    previous = run.settings
    via = change.via or ("auto" if change.exec and previous.via == "stay" else previous.via)
    if (settings := msgspec.structs.replace(previous, exec=change.exec or previous.exec, via=via)) == previous:
        return
    run.emit(e.Configured(settings))
    try:
        refuse_mistyped(settings.exec, "executor")
        await choose_cast(run)
    except Stop as stop:
        run.emit(e.Configured(previous))
        if not run.user.present:
            raise
        run.note("unchanged", f"{stop.cause} {stop.advice if stop.status is Status.INVALID else ''}".strip())
