"""A run's batches. Each holds one request, and is written down, created, polled, counted and deleted."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from planexec import clock, events
from planexec.claude.relay import UNDELETED, Json
from planexec.claude.relay.batch_api import LOST, Answer, BatchApi, BatchOutcome, Unanswered, may_have_arrived
from planexec.claude.relay.messages import HttpError
from planexec.cost.money import dollars
from planexec.cost.prices import Prices, is_cache_warm, lifetime
from planexec.cost.usage import (
    BATCH_SHARE_OF_PRICE,
    as_if_read,
    caches_for_an_hour,
    price_response,
    tokens_in,
    written_again,
)
from planexec.policy.identity import Proof
from planexec.results import Finding, Speaker
from planexec.store.activity import WENT_LIVE
from planexec.store.state import OpenBatch

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 5.0
_LONGEST_RETRY_AFTER_SECONDS = 60.0
_LOOKS_BEFORE_GIVING_UP = 5
"""A batch that has only just been made may not show at once."""
_TRIES_TO_DELETE = 3
_NEVER_CONFIRMED = "a batch may have been made that the service never confirmed"

_MISSES_BEFORE_GOING_LIVE = 2
"""Live requests do not share the batches' cache, so going live costs as much as two more misses."""
_MARGIN_SECONDS = 45
"""For a batch that is slower than any before it."""


class Batch:
    def __init__(self, api: BatchApi, record: events.BatchOrdered, batch_id: str = "") -> None:
        self.record = record
        self.id = batch_id
        """Empty until the service has confirmed it."""
        self.sent_at = clock.now()
        self.outcome: BatchOutcome | None = None
        self.closed = anyio.Event()
        """It has been counted, and deleted if that was possible."""
        self.is_given_up = False
        """Its answer will not be used."""
        self.poll_error: HttpError | None = None
        """Why its polls fail, once that is worth reporting. A lone failure is not: it does not hold the batch up."""
        self.has_recovered = False
        """Its polls have failed, and work again."""
        self._api = api
        self._failed_polls = 0
        self._is_cancelled = False
        self._has_sent_cancellation = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._resting = anyio.CancelScope()

    def cancel(self) -> None:
        """Have the batch cancelled. It may be answered and billed all the same."""
        self._is_cancelled = True
        self._pause = _FIRST_PAUSE_SECONDS
        self._resting.cancel()

    def give_up(self) -> None:
        self.is_given_up = True
        self.cancel()

    def retry_failed_poll(self) -> None:
        """Poll again now, so that a retry is not answered with the error of its first try."""
        if self.poll_error:
            self.poll_error = None
            self._resting.cancel()

    async def poll_until_ended(self) -> BatchOutcome:
        looks_in_vain = 0
        while looks_in_vain < _LOOKS_BEFORE_GIVING_UP:
            self._resting = anyio.CancelScope()  # before the poll, so that a wake-up during it is not lost
            retry_after = 0.0
            try:
                if outcome := await self._poll():
                    return outcome
                looks_in_vain = 0
            except HttpError as error:
                retry_after = min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
                if error.status == HTTPStatus.NOT_FOUND:
                    looks_in_vain += 1
                else:
                    self._note_failed_poll(error)
            with self._resting:
                await anyio.sleep(max(self._pause, retry_after))
                self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        return LOST

    async def delete(self) -> bool:
        """Delete the batch, and say whether it is gone."""
        for attempt in range(_TRIES_TO_DELETE):
            await anyio.sleep(attempt * 0.2)
            try:
                await self._api.delete(self.id)
                return True
            except HttpError as error:
                status = error.status
        return status == HTTPStatus.NOT_FOUND

    async def _poll(self) -> BatchOutcome | None:
        if self._is_cancelled and not self._has_sent_cancellation:
            with suppress(HttpError):  # as when it has ended already
                await self._api.cancel(self.id)
                self._has_sent_cancellation = True
        outcome = await self._api.outcome(self.id)
        if self._failed_polls:
            self.has_recovered = True
        self._failed_polls = 0
        self.poll_error = None
        return outcome

    def _note_failed_poll(self, error: HttpError) -> None:
        self.has_recovered = False
        self._failed_polls += 1
        if self._failed_polls > 1 or error.retry_after:
            self.poll_error = error


class Savings:
    """Prices each batch by its usage, beside what it would have cost live, and decides when to stop batching."""

    def __init__(
        self, prices: Prices, proof: Proof, emit: Callable[[events.Event], None], *, is_batching: bool
    ) -> None:
        self.is_batching = is_batching
        self._prices = prices
        self._proof = proof
        self._emit = emit
        self._saved_usd = 0.0
        self._misses = 0

    def go_live(self, reason: str) -> None:
        if self.is_batching:
            self.is_batching = False
            message = f"the planner carries on live, at the full price, because {reason}"
            self._emit(events.Noted(Finding("warning", WENT_LIVE, None, message)))

    def count(self, record: events.BatchOrdered, message: Json, *, is_used: bool) -> None:
        """Record what a batch was billed, whether or not its answer is used."""
        served = message.get("model") or record.model
        named = self._proof.match(served, [record.model]) or served
        speaker: Speaker = "main" if is_used else "side"
        spent = price_response(self._prices, "plan", speaker, named, served, message.get("usage") or {})
        missed = written_again(spent.tokens, record.cached_if_live)
        hour_cache_if_live = spent.hour_cache and not record.asks_for_the_hour
        spent = replace(spent, order=record.order, recached=missed, hour_cache=hour_cache_if_live)

        live_usd = self._prices.cost(as_if_read(spent.tokens, missed), named, served, hour_cache=hour_cache_if_live)
        if spent.usd is not None and live_usd is not None:
            usd = spent.usd * BATCH_SHARE_OF_PRICE
            if not is_used:
                live_usd = 0.0  # it is bought again, so live it would not have been bought at all
            self._saved_usd += live_usd - usd
            spent = replace(spent, usd=usd, planner_usd=usd, live_usd=live_usd)
        self._emit(spent)
        if missed > record.cached_if_live / 2:
            self._note_miss(is_priced=spent.usd is not None)

    def _note_miss(self, *, is_priced: bool) -> None:
        self._misses += 1
        if self._misses < _MISSES_BEFORE_GOING_LIVE:
            return
        if not is_priced:
            self.go_live(f"{self._misses} batches missed the cache")
        elif self._saved_usd < 0:
            loss = dollars(-self._saved_usd)
            self.go_live(f"{self._misses} batches missed the cache, which has made batching {loss} dearer")


class RunningBatches:
    """Follows each batch in a task of its own, which outlives the request and the session that it was for."""

    def __init__(self, api: BatchApi, savings: Savings, emit: Callable[[events.Event], None], tasks: TaskGroup) -> None:
        self._api = api
        self._savings = savings
        self._emit = emit
        self._tasks = tasks
        self._running: dict[Batch, anyio.CancelScope] = {}

    def start(self, record: events.BatchOrdered, params: Json) -> Batch:
        self._emit(record)
        batch = Batch(self._api, record)
        self._run(batch, partial(self._create_and_collect, batch, params))
        return batch

    def discard(self, left: OpenBatch) -> None:
        """Cancel, count and delete a batch that the run left behind when it stopped."""
        if left.name is None:
            self._warn_of_lost_batch(_NEVER_CONFIRMED)
            self._emit(events.BatchClosed(left.record.order))
            return
        batch = Batch(self._api, left.record, left.name)
        batch.give_up()
        if left.is_counted:
            batch.outcome = Unanswered("was counted before the stop")
            self._run(batch, partial(self._delete, batch))
        else:
            self._run(batch, partial(self._collect, batch))

    async def close(self, seconds: float) -> list[Batch]:
        """Cancel what is under way, and wait up to `seconds` to learn its cost. Return those that did not tell."""
        batches = list(self._running)
        for batch in batches:
            batch.give_up()
            self._announce_wait(batch)
        with anyio.move_on_after(seconds):
            for batch in batches:
                is_unreadable = batch.poll_error and batch.poll_error.may_mean_no_support
                if not is_unreadable:
                    await batch.closed.wait()
        for scope in self._running.values():
            scope.cancel()
        return [batch for batch in batches if batch.outcome is None]

    def _run(self, batch: Batch, work: Callable[[], Awaitable[None]]) -> None:
        scope = anyio.CancelScope(shield=True)  # a stop must not lose sight of what is being billed

        async def run() -> None:
            with scope:
                await work()
                del self._running[batch]
                batch.closed.set()

        self._running[batch] = scope
        self._tasks.start_soon(run)

    async def _create_and_collect(self, batch: Batch, params: Json) -> None:
        try:
            batch.id = await self._api.create(batch.record.order, params)
        except HttpError as error:
            if may_have_arrived(error):
                self._warn_of_lost_batch(_NEVER_CONFIRMED)
            batch.outcome = error
            self._emit(events.BatchClosed(batch.record.order))
            return
        self._announce_wait(batch)
        await self._collect(batch)

    async def _collect(self, batch: Batch) -> None:
        outcome = await batch.poll_until_ended()
        if isinstance(outcome, Answer):
            self._savings.count(batch.record, outcome.message, is_used=not batch.is_given_up)
        elif outcome is LOST:
            self._warn_of_lost_batch(f"the result of the batch {batch.id} is gone")
        batch.outcome = outcome
        await self._delete(batch)

    async def _delete(self, batch: Batch) -> None:
        if await batch.delete():
            self._emit(events.BatchClosed(batch.record.order))
        else:
            message = f"the batch {batch.id} could not be deleted, so the service keeps its result for 29 days"
            self._emit(events.Noted(Finding("warning", UNDELETED, None, message)))

    def _announce_wait(self, batch: Batch) -> None:
        if batch.id and batch.outcome is None:
            self._emit(events.BatchAccepted(batch.record.order, batch.id, is_awaited=True))

    def _warn_of_lost_batch(self, cause: str) -> None:
        message = f"{cause}, so whatever it was billed is not on this receipt"
        self._emit(events.Noted(Finding("warning", "lost-batch", None, message)))


class BatchCache:
    """What the batches' cache holds of one conversation, as far as their usage and their timing show."""

    def __init__(self) -> None:
        self.tokens = 0
        self.needs_the_hour = False
        """Batches take so long that five minutes do not reach from one to the next."""
        self._lasts_an_hour = False
        self._answered_at = -math.inf

    @property
    def cached_if_live(self) -> int:
        """Return the tokens that a live request would find cached now, had the last one been live too."""
        if is_cache_warm(clock.now() - self._answered_at, hour_cache=self._lasts_an_hour and not self.needs_the_hour):
            return self.tokens
        return 0

    def note_answer(self, usage: Json, sent_at: float) -> None:
        tokens = tokens_in(usage)
        self.tokens = tokens.cache_read + tokens.cache_write
        self._answered_at = clock.now()
        if tokens.cache_write:
            self._lasts_an_hour = caches_for_an_hour(usage)
        is_too_slow = self._answered_at - sent_at + _MARGIN_SECONDS > lifetime(hour_cache=False)
        if is_too_slow and not self._lasts_an_hour:
            self.needs_the_hour = True
