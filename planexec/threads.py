"""Keeps git and other blocking work off the event loop, which other runs and the caller's own code share."""

import gc
import importlib
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import ParamSpec, TypeVar

import anyio

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Argument = TypeVar("Argument")

_IMPORTING = threading.Lock()
"""Held while the collector is off, so that a second import does not take that for the caller's own choice."""


async def in_thread(
    function: Callable[Parameters, Returned], *arguments: Parameters.args, **keywords: Parameters.kwargs
) -> Returned:
    """Call a blocking function in a worker thread. A cancellation waits for it to finish."""
    return await anyio.to_thread.run_sync(partial(function, *arguments, **keywords))


def on_the_loop(function: Callable[[Argument], None]) -> Callable[[Argument], None]:
    """Return `function` for use inside `in_thread`. A journal's listeners must only ever be called on the loop."""
    return lambda argument: anyio.from_thread.run_sync(function, argument)


async def import_in_thread(module: str) -> None:
    """Load a slow module, after which an `import` statement finds it at once."""
    await in_thread(_import_without_collecting, module)


@cache
def _import_without_collecting(module: str) -> None:
    """Import out of the collector's sight, which would spend a tenth of a second on objects that last."""
    with _IMPORTING:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            importlib.import_module(module)
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()  # they are now in the oldest generation
        finally:
            if was_collecting:
                gc.enable()
