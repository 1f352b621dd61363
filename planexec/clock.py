"""The time by which prompt caches expire. `planexec.testing.VirtualClock` stands in for it, to replay long pauses."""

import time

import anyio


def now() -> float:
    """Return the time of day, which goes on while a laptop sleeps, as the API's does."""
    return time.time()


async def sleep(seconds: float) -> None:
    await anyio.sleep(seconds)
