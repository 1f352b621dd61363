"""Opens a run's sandbox, and decides whether it is on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from planexec import events
from planexec.claude.context import Extras
from planexec.config.schema import Settings
from planexec.errors import Invalid
from planexec.sandbox.confinement import Unavailable
from planexec.sandbox.sandbox import Sandbox
from planexec.store.journal import Journal
from planexec.threads import in_thread

_NOT_WRAPPED = "Claude Code does not call planexec's wrapper: see whether managed settings set CLAUDE_CODE_SHELL_PREFIX"


@asynccontextmanager
async def open_sandbox(journal: Journal, extras: Extras) -> AsyncIterator[Sandbox]:
    """Yield the run's sandbox, on or off. On leaving, all that still runs in it is ended."""
    async with prepare_sandbox(journal) as sandbox:
        await settle_sandbox(journal, sandbox, extras)
        yield sandbox


@asynccontextmanager
async def prepare_sandbox(journal: Journal) -> AsyncIterator[Sandbox]:
    """Yield a sandbox that is still off, and whose proof goes on while the caller does other things."""
    setup = journal.setup
    sandbox = await in_thread(Sandbox, setup.origin, setup.settings, journal.folder.path / "sandbox")
    journal.credentials = sandbox.credentials
    try:
        if setup.settings.sandbox:
            sandbox.start_proof()
        yield sandbox
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(sandbox.close)


async def settle_sandbox(journal: Journal, sandbox: Sandbox, extras: Extras) -> None:
    """Turn the sandbox on if it is wanted and works, and record how commands will run."""
    journal.add(await in_thread(try_to_turn_on, sandbox, journal.setup.settings, extras))


def try_to_turn_on(sandbox: Sandbox, settings: Settings, extras: Extras) -> events.SandboxChosen:
    """Return how commands will run. Raise Invalid if the sandbox is required and does not work."""
    if not settings.sandbox:
        return events.SandboxChosen(None, "`sandbox` is false")
    try:
        if extras.calls_wrapper is False:
            raise Unavailable(_NOT_WRAPPED)
        mechanism = sandbox.turn_on()
    except Unavailable as why:
        if settings.sandbox == "required":
            raise Invalid(f"The sandbox is required, and {why}.", "Then check with `planexec doctor`.") from None
        return events.SandboxChosen(None, str(why))

    remarks = ["with the network" if settings.network else "no network"]
    if settings.permissions == "bypass":
        remarks.append("`bypass` leaves the executor and the checks unconfined")
    if not mechanism.keeps_background_commands:
        remarks.append("no background commands, since `unshare` does not work here")
    return events.SandboxChosen(mechanism.name, "; ".join(remarks))
