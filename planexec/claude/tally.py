"""Prices each response as it arrives, then settles against Claude Code's own totals."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from planexec import clock
from planexec.claude.context import SessionContext
from planexec.cost.usage import (
    Totals,
    as_if_read,
    caches_for_an_hour,
    is_batched,
    price_response,
    tokens_in,
    tokens_in_total,
    written_again,
)
from planexec.events import Spent
from planexec.names import bare, canonical, same_model
from planexec.results import Speaker, Tokens
from planexec.store import unsettled


class _Account(Struct):
    name: str = ""
    tokens: Tokens = field(default_factory=Tokens)
    usd: float = 0.0


class Cache(Struct):
    """What the API holds of the main conversation."""

    tokens: int = 0
    used_at: float = 0.0
    lasts_an_hour: bool = False
    renewals: int = 0
    """Since the conversation's own last request."""


class Tally:
    def __init__(self, session: SessionContext, session_id: str) -> None:
        self.context = 0
        """The size of the main conversation."""
        self.requests = 0
        """How many it has made."""
        self.cache = Cache()
        self._session = session
        self._prices = session.prices
        self._session_id = session_id
        self._last_model: str | None = None
        self._is_relayed = False
        self._was_batched = False
        """The last response of the main conversation was."""
        self._can_settle = True
        self._counted: dict[str, _Account] = defaultdict(_Account)
        self._subagents: dict[str, str] = {}
        """For each model that a subagent has used in this turn, the name under which it answered."""

    def begin_turn(self, phase: str) -> None:
        """Leave a mark until `settle`, by which a later command can finish the counting if this one is killed."""
        run_folder = str(self._session.folder.path)
        counted = {model: account.tokens for model, account in self._counted.items()}
        unsettled.Unsettled(self._session_id, run_folder, phase, time.time(), counted).save()

    def begin_response(self) -> None:
        """Note that the API has taken a request of the main conversation. Its cache lives from then on."""
        self.cache.used_at = clock.now()
        self.cache.renewals = 0

    def count(
        self, phase: str, speaker: Speaker, named: str, served: str, usage: Mapping[str, Any], *, requests: int = 1
    ) -> None:
        """Charge one response or, with no `requests`, a further part of a subagent's."""
        spent = replace(price_response(self._prices, phase, speaker, named, served, usage), requests=requests)
        tokens = spent.tokens
        hour_cache = spent.hour_cache
        if speaker != "main":
            self._subagents[_key(named)] = served
            self._charge(spent, tokens)
            return

        recached = written_again(tokens, self.cache.tokens)
        if_cached = as_if_read(tokens, recached)
        as_planner = tokens
        if self._last_model != named:  # the planner would have found it still there
            as_planner = if_cached
        elif self._was_batched:  # and so would a live request, after live ones
            spent = replace(spent, live_usd=self._prices.cost(if_cached, named, served, hour_cache=hour_cache))
        self._last_model = named
        self.cache.tokens = tokens.cache_read + tokens.cache_write
        if tokens.cache_write:
            self.cache.lasts_an_hour = hour_cache
        self.context = tokens.prompt + tokens.output
        self.requests += 1
        self._was_batched = self._is_relayed and is_batched(usage)
        if self._was_batched:
            self.cache.used_at = 0.0  # live requests cannot read what a batch has cached
        else:
            self._charge(replace(spent, recached=recached), as_planner)

    def take_as_charged(self, model: str, usage: Mapping[str, Any]) -> None:
        """Allow for a response that the relay has charged, and that Claude Code's totals will hold at full price."""
        self._is_relayed = True
        tokens = tokens_in(usage)
        account = self._counted[_key(model)]
        account.tokens += tokens
        account.usd += self._prices.cost(tokens, model, hour_cache=caches_for_an_hour(usage)) or 0.0

    def count_renewal(self, phase: str, model: str, tokens: Tokens, at: float) -> None:
        """Charge a request that only kept the cache alive."""
        self.cache.used_at = max(self.cache.used_at, at)
        self.cache.renewals += 1
        hour_cache = self.cache.lasts_an_hour
        usd = self._prices.cost(tokens, model, hour_cache=hour_cache)
        spent = Spent(phase=phase, model=model, named=model, speaker="keep-warm", requests=1, tokens=tokens, usd=usd)
        self._charge(replace(spent, hour_cache=hour_cache), tokens)

    def uncounted(self, model: str, totals: Totals) -> Tokens:
        """Return the tokens of a model that Claude Code's totals hold and that have not been charged."""
        reported = _accounts(totals).get(_key(model), _Account())
        return reported.tokens - self._counted[_key(model)].tokens

    def start_from(self, totals: Totals) -> None:
        """Take totals as counted. They run on across a resume, and the journal has what they hold so far."""
        self._counted.update(_accounts(totals))

    def stop_settling(self) -> None:
        """Give up on the totals. Once the wrong model has answered, they may file its tokens under either name."""
        self._can_settle = False

    def settle(self, phase: str, totals: Totals) -> None:
        """Charge what no message showed: subagents' output, and side requests."""
        if self._can_settle:
            for key, reported in _accounts(totals).items():
                self._settle_model(phase, key, reported)
        self._subagents.clear()
        unsettled.clear(self._session_id)

    def _settle_model(self, phase: str, key: str, reported: _Account) -> None:
        counted = self._counted[key]
        rest = reported.tokens - counted.tokens
        if rest == Tokens():
            return
        named = reported.name
        served = self._subagents.get(key)
        usd = self._prices.cost(rest, named, served or named)
        rates = self._prices.rates(named)
        if usd is not None and not (rates and rates.configured):
            # Claude Code knows each request's tier, and the fees for searches.
            usd = max(usd, reported.usd - counted.usd)
        spent = Spent(phase=phase, model=named, named=named, speaker="side", requests=0, tokens=rest, usd=usd)
        if served and not rest.prompt:
            spent = replace(spent, speaker="subagent", model=served)
        self._charge(spent, rest)

    def _charge(self, spent: Spent, as_planner: Tokens) -> None:
        account = self._counted[_key(spent.named)]
        account.tokens += spent.tokens
        account.usd += spent.usd or 0.0
        planner = self._session.models.planner
        if planner and same_model(planner.id, spent.named):
            spent = replace(spent, planner_usd=spent.usd)
        elif planner:
            spent = replace(spent, planner_usd=self._prices.cost(as_planner, planner.id, hour_cache=spent.hour_cache))
        self._session.emit(spent)


def _key(model: str) -> str:
    return canonical(model) or bare(model).lower()


def _accounts(totals: Totals) -> dict[str, _Account]:
    """Return an account for each model, however many spellings the totals have. A guessed price counts as none."""
    accounts: dict[str, _Account] = {}
    for model, total in totals.items():
        account = accounts.setdefault(_key(model), _Account(bare(model)))
        account.tokens += tokens_in_total(total)
        if total.get("costBasis", "list") == "list":
            account.usd += total["costUSD"]
    return accounts
