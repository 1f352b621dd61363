"""Keeps git and other blocking work off the event loop, which other runs and the caller's own code share."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import anyio

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Argument = TypeVar("Argument")


async def in_thread(
    function: Callable[Parameters, Returned], *arguments: Parameters.args, **keywords: Parameters.kwargs
) -> Returned:
    """Call a blocking function in a worker thread. A cancellation waits for it to finish."""
    return await anyio.to_thread.run_sync(partial(function, *arguments, **keywords))


def on_the_loop(function: Callable[[Argument], None]) -> Callable[[Argument], None]:
    """Return `function` for use inside `in_thread`. A journal's listeners must only ever be called on the loop."""
    return lambda argument: anyio.from_thread.run_sync(function, argument)
