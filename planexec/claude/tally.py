"""Prices each response as it arrives, then settles against Claude Code's own totals."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from planexec.claude.brief import Host
from planexec.events import Spent
from planexec.names import bare, canonical, same_model
from planexec.results import Speaker, Tokens

Totals = Mapping[str, Mapping[str, Any]]
_IN_A_RESPONSE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_IN_THE_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass
class _Account:
    name: str = ""
    tokens: Tokens = Tokens()  # noqa: RUF009 (it is frozen)
    usd: float = 0.0


def _key(model: str) -> str:
    return canonical(model) or bare(model).lower()


def _accounts(totals: Totals) -> dict[str, _Account]:
    """One for each model, however many spellings the totals have. A guessed price counts as none."""
    accounts: dict[str, _Account] = {}
    for model, total in totals.items():
        account = accounts.setdefault(_key(model), _Account(bare(model)))
        account.tokens += Tokens(*(total[key] for key in _IN_THE_TOTALS))
        account.usd += total["costUSD"] if total.get("costBasis", "list") == "list" else 0.0
    return accounts


class Tally:
    def __init__(self, host: Host) -> None:
        self.context = 0
        """The size of the main conversation."""
        self._host = host
        self._last_model: str | None = None
        self._cached = 0
        self._can_settle = True
        self._counted: dict[str, _Account] = defaultdict(_Account)
        self._subagents: dict[str, str] = {}

    def count(self, phase: str, speaker: Speaker, named: str, served: str, usage: Mapping[str, Any]) -> None:
        tokens = as_planner = Tokens(*(usage.get(key) or 0 for key in _IN_A_RESPONSE))
        hour_cache = bool((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
        recached = 0
        if speaker == "main":
            # Context that this conversation had already paid to cache.
            recached = min(tokens.cache_write, max(0, self._cached - tokens.cache_read))
            if self._last_model != named:  # the planner would have found it still there
                as_planner = tokens + Tokens(cache_read=recached) - Tokens(cache_write=recached)
            self._last_model, self._cached = named, tokens.cache_read + tokens.cache_write
            self.context = tokens.prompt + tokens.output
        else:
            self._subagents[_key(named)] = served
        usd = self._price(tokens, named, served, hour_cache=hour_cache)
        spent = Spent(phase=phase, model=served, named=named, speaker=speaker, requests=1, tokens=tokens, usd=usd)
        self._charge(replace(spent, recached=recached, hour_cache=hour_cache), as_planner)

    def start_from(self, totals: Totals) -> None:
        """The totals run on across a resume, and the journal has what they hold so far."""
        self._counted.update(_accounts(totals))

    def stop_settling(self) -> None:
        """Once the wrong model has answered, the totals may file its tokens under either name."""
        self._can_settle = False

    def settle(self, phase: str, totals: Totals) -> None:
        """Account for what no message showed: subagents' output, and side requests."""
        for key, reported in _accounts(totals).items() if self._can_settle else ():
            if (rest := reported.tokens - self._counted[key].tokens) == Tokens():
                continue
            named, served = reported.name, self._subagents.get(key)
            usd, rates = self._price(rest, named, served or named), self._host.prices.rates(named)
            if usd is not None and not (rates and rates.configured):
                # Claude Code knows each request's tier, and the fees for searches.
                usd = max(usd, reported.usd - self._counted[key].usd)
            speaker: Speaker = "subagent" if served and not rest.prompt else "side"
            model = served if served and speaker == "subagent" else named
            self._charge(
                Spent(phase=phase, model=model, named=named, speaker=speaker, requests=0, tokens=rest, usd=usd), rest
            )
        self._subagents.clear()

    def _charge(self, spent: Spent, as_planner: Tokens) -> None:
        account = self._counted[_key(spent.named)]
        account.tokens += spent.tokens
        account.usd += spent.usd or 0.0
        if planner := self._host.cast.planner:
            alone = self._price(as_planner, planner.id, hour_cache=spent.hour_cache)
            spent = replace(spent, planner_usd=spent.usd if same_model(planner.id, spent.named) else alone)
        self._host.emit(spent)

    def _price(self, tokens: Tokens, *names: str, hour_cache: bool = False) -> float | None:
        rates = next(filter(None, map(self._host.prices.rates, names)), None)
        return rates.cost(tokens, hour_cache=hour_cache) if rates else None
