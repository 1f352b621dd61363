"""Keeps git and other blocking work off the event loop, which other runs and the caller's own code share."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import anyio

from planexec.events import Event
from planexec.store.journal import Journal

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


async def in_thread(
    function: Callable[Parameters, Returned], *arguments: Parameters.args, **keywords: Parameters.kwargs
) -> Returned:
    """Call a blocking function in a worker thread. A cancellation waits for it to finish."""
    return await anyio.to_thread.run_sync(partial(function, *arguments, **keywords))


def recorder_for_threads(journal: Journal) -> Callable[[Event], None]:
    """Return `journal.add` for use inside `in_thread`, so that listeners are only ever called on the loop."""

    def record(event: Event) -> None:
        anyio.from_thread.run_sync(journal.add, event)

    return record
