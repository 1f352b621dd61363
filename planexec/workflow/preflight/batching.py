"""Opens the relay for a run that plans through batches, or that has batches left to collect."""

import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from planexec.claude.relaying import require_batches
from planexec.config import claude_files
from planexec.errors import Stop
from planexec.policy.proof import Proof
from planexec.relay import UNCOUNTED
from planexec.store.journal import Journal
from planexec.workflow.shared.threads import in_thread

if TYPE_CHECKING:
    from planexec.relay.relay import Relay


@asynccontextmanager
async def open_relay_if_needed(journal: Journal) -> AsyncIterator["Relay | None"]:
    """Yield a relay that has passed its trial, or raise Stop. Nothing has been paid by then."""
    setup = journal.setup
    is_patient = setup.settings.patient and setup.has_planner and setup.kind != "check"
    if not (is_patient or journal.batches.open):
        yield None
        return

    await in_thread(importlib.import_module, "planexec.relay.relay")  # it would hold the event loop for seconds
    from planexec.relay.relay import open_relay

    environment = await in_thread(claude_files.environment, setup.origin)
    proof = Proof(setup.served_as | setup.settings.model_aliases)
    async with open_relay(environment, setup.settings, proof, journal.add) as relay:
        journal.withdraw_notes(UNCOUNTED)
        try:
            await require_batches(relay, setup.origin)
        except Stop as obstacle:
            if is_patient:
                raise
            journal.note(UNCOUNTED, f"the batches from before the resume cannot be collected: {obstacle.cause}")
            usable = None
        else:
            relay.collect(journal.batches.open.values())
            usable = relay
        yield usable
