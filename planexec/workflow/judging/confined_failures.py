"""Tells a check that the sandbox failed from one that the work failed."""

from collections.abc import Awaitable, Callable

from planexec import events
from planexec.evidence.memory import CommandResult
from planexec.store.journal import Journal
from planexec.workflow.judging import failures

Run = Callable[[str], Awaitable[CommandResult]]


async def why_could_not_run(failed: CommandResult, journal: Journal, outside: Run, inside: Run) -> str | None:
    """Return why a confined check's failure says nothing about the work, or None if it does."""
    for obstacle in failed.obstacles:
        if obstacle.is_certain:
            return f"the sandbox stopped it from {obstacle.what}"

    reason = "your own checks pass only outside the sandbox"
    if journal.setup.verify_needs_outside is not None:
        return reason if journal.setup.verify_needs_outside else None

    is_settled = True
    for command in journal.setup.settings.verify:
        confined = await inside(command)
        if confined.check.passed:
            continue
        unconfined = await outside(command)
        if unconfined.check.passed:
            journal.add(events.SandboxCompared(verify_needs_outside=True))
            return reason
        # It fails on both sides while the work is unfinished, so only what fails can tell.
        is_settled = False
        if failed.obstacles and not failures.is_unchanged(unconfined.signature, confined.signature):
            return "your own checks fail in further ways inside the sandbox"
    if is_settled:
        journal.add(events.SandboxCompared(verify_needs_outside=False))
    return None
