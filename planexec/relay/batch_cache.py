"""What the batches' cache holds of one conversation, as far as their usage and their timing show."""

import math

from planexec import clock
from planexec.cost.cache import is_cache_warm, lifetime
from planexec.cost.usage import caches_for_an_hour, tokens_in
from planexec.relay.order import Order
from planexec.relay.outcomes import Json

_MARGIN_SECONDS = 45
"""For a batch that is slower than any before it."""
_SHORTEST_INTERVAL_SECONDS = 120


class BatchCache:
    def __init__(self) -> None:
        self.tokens = 0
        self.lasts_an_hour = False
        self.needs_the_hour = False
        """Batches take so long that five minutes do not reach from one to the next."""
        self.renewals = 0
        """Since the conversation's own last request."""
        self.has_failed_to_renew = False
        self._sent_at = -math.inf
        self._answered_at = -math.inf
        self._longest_wait = 0.0

    @property
    def cached_if_live(self) -> int:
        """Return the tokens that a live request would find cached now, had the last one been live too."""
        if is_cache_warm(clock.now() - self._answered_at, hour_cache=self.lasts_an_hour and not self.needs_the_hour):
            return self.tokens
        return 0

    @property
    def renew_at(self) -> float:
        """Return when the next batch has to be sent, to be processed before the cache expires."""
        return max(self._last_chance - _MARGIN_SECONDS, self._sent_at + _SHORTEST_INTERVAL_SECONDS)

    @property
    def is_renewal_due(self) -> bool:
        """Say whether it needs a renewal now, and would get it in time."""
        return not self.has_failed_to_renew and 0 <= clock.now() - self.renew_at <= _MARGIN_SECONDS

    def note_answer(self, order: Order, message: Json) -> None:
        if order.is_inherited:
            return  # nobody knows how long ago it was processed
        usage = message.get("usage") or {}
        tokens = tokens_in(usage)
        self.tokens = tokens.cache_read + tokens.cache_write
        self.renewals = 0
        self._note_use(order)
        if tokens.cache_write:
            self.lasts_an_hour = caches_for_an_hour(usage)
        is_too_slow = self._longest_wait + _MARGIN_SECONDS > lifetime(hour_cache=False)
        if is_too_slow and not self.lasts_an_hour:
            self.needs_the_hour = True

    def forget(self) -> None:
        """Expect no more of the cache, since the conversation has been rewritten, as by a compaction."""
        self.tokens = 0

    def note_renewal(self, order: Order) -> None:
        if order.sent_at > self._sent_at:  # or the conversation has gone on meanwhile
            self.renewals += 1
            self._note_use(order)

    @property
    def _last_chance(self) -> float:
        return self._answered_at + lifetime(hour_cache=self.lasts_an_hour) - self._longest_wait

    def _note_use(self, order: Order) -> None:
        self._sent_at = order.sent_at
        self._answered_at = clock.now()
        self._longest_wait = max(self._longest_wait, self._answered_at - order.sent_at)
