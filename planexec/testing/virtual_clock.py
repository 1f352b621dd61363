"""A clock that the meter and planexec share, on which an hour's pause takes no time."""

import asyncio
import threading
import time
from dataclasses import dataclass, field
from typing import Any, Self
from unittest import mock

from planexec import clock

_LONGEST_WORK_SECONDS = 60


@dataclass
class _Sleeper:
    task: asyncio.Task[Any]
    due: float
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class VirtualClock:
    """Stands in for `planexec.clock` within a `with` block, and moves only when it is told to.

    Give `now` to `ScriptedApi` as its clock, and run planexec in the same process.
    """

    def __init__(self) -> None:
        self._now = time.time()
        self._sleepers: dict[asyncio.Task[Any], _Sleeper] = {}
        self._changed = threading.Condition()
        self._patch = mock.patch.multiple(clock, now=self.now, sleep=self._sleep)

    def __enter__(self) -> Self:
        self._patch.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._patch.stop()

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        """Let time pass, pausing for each sleeper that wakes until it sleeps again or ends.

        Call it from a script or another thread: it would block the event loop on which the sleepers work.
        """
        with self._changed:
            end = self._now + seconds
            while sleeper := self._next_to_wake(end):
                self._now = max(self._now, sleeper.due)
                self._wake(sleeper)
            self._now = max(self._now, end)

    def _next_to_wake(self, end: float) -> _Sleeper | None:
        due = [sleeper for sleeper in self._sleepers.values() if sleeper.due <= end]
        return min(due, key=lambda sleeper: sleeper.due, default=None)

    def _wake(self, sleeper: _Sleeper) -> None:
        task = sleeper.task
        del self._sleepers[task]
        task.get_loop().call_soon_threadsafe(sleeper.woken.set)
        if not self._changed.wait_for(lambda: task in self._sleepers or task.done(), _LONGEST_WORK_SECONDS):
            raise TimeoutError(f"{task.get_name()} woke, and has neither slept again nor ended")

    async def _sleep(self, seconds: float) -> None:
        task = asyncio.current_task()
        assert task, "a coroutine runs in a task"
        task.remove_done_callback(self._announce_change)
        task.add_done_callback(self._announce_change)
        with self._changed:
            sleeper = _Sleeper(task, self._now + seconds)
            self._sleepers[task] = sleeper
            self._changed.notify_all()
        try:
            await sleeper.woken.wait()
        finally:
            with self._changed:
                self._sleepers.pop(task, None)

    def _announce_change(self, _task: asyncio.Task[Any]) -> None:
        with self._changed:
            self._changed.notify_all()
