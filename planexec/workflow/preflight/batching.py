"""Opens the relay for a run that plans through batches, or that has batches left to collect."""

import importlib
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from planexec.claude.relaying import environment_to_relay, require_batches
from planexec.errors import Stop
from planexec.events import Waiting
from planexec.policy.proof import Proof
from planexec.relay import UNCOUNTED
from planexec.store.journal import Journal
from planexec.workflow.shared.threads import in_thread

if TYPE_CHECKING:
    from planexec.relay.relay import Relay


async def open_relay_if_needed(journal: Journal, opened: AsyncExitStack) -> "Relay | None":
    """Return a relay that has passed its trial and closes with `opened`, or raise Stop before anything is paid."""
    setup = journal.setup
    if setup.settings.patient and setup.has_planner and setup.kind != "check":
        _warn_if_planner_stays(journal)
        return await _open(journal, opened, on_retry=journal.add)
    if not journal.batches.open:
        return None
    try:
        return await _open(journal, opened, on_retry=None)  # the run can do without them, so it does not wait
    except Stop as obstacle:
        journal.note(UNCOUNTED, f"the batches from before the resume cannot be collected: {obstacle.cause}")
        return None


async def _open(journal: Journal, opened: AsyncExitStack, on_retry: Callable[[Waiting], None] | None) -> "Relay":
    setup = journal.setup
    environment = await environment_to_relay(setup.origin)
    await in_thread(importlib.import_module, "planexec.relay.relay")  # it would hold the event loop for seconds
    from planexec.relay.relay import open_relay

    proof = Proof(setup.served_as | setup.settings.model_aliases)
    relay = await opened.enter_async_context(open_relay(environment, setup.settings, proof, journal.add))
    await require_batches(relay, setup.origin, on_retry)
    journal.withdraw_notes(UNCOUNTED)
    for batch in list(journal.batches.open.values()):
        relay.batches.discard(batch)
    return relay


def _warn_if_planner_stays(journal: Journal) -> None:
    if journal.setup.kind == "run" and journal.setup.settings.via == "stay":
        message = "a planner that stays has to cache its conversation again, live, which can cost all that batches save"
        journal.note("patient-stay", message)
