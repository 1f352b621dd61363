"""Prices each response as it arrives, then settles against Claude Code's own totals."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from planexec.claude.brief import Host
from planexec.events import Spent
from planexec.names import bare, canonical, same_model
from planexec.results import Speaker, Tokens


def _tokens(usage: Mapping[str, Any]) -> Tokens:
    keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Tokens(*(usage.get(key) or 0 for key in keys))


def _key(model: str) -> str:
    return canonical(model) or bare(model).lower()


class Tally:
    def __init__(self, host: Host) -> None:
        self.context = 0
        """The size of the main conversation."""
        self._host = host
        self._model: str | None = None
        self._cached = 0
        self._can_settle = True
        self._counted: dict[str, Tokens] = defaultdict(Tokens)
        self._counted_usd: dict[str, float] = defaultdict(float)
        self._subagents: dict[str, str] = {}

    def count(self, phase: str, speaker: Speaker, named: str, served: str, usage: Mapping[str, Any]) -> None:
        tokens = _tokens(usage)
        hour_cache = bool((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
        recached = 0
        as_planner = tokens
        if speaker == "main":
            # Context that this conversation had already paid to cache.
            recached = min(tokens.cache_write, max(0, self._cached - tokens.cache_read))
            if self._model != named:  # the planner would have found it still there
                as_planner = Tokens(
                    tokens.input, tokens.output, tokens.cache_read + recached, tokens.cache_write - recached
                )
            self._model, self._cached = named, tokens.cache_read + tokens.cache_write
            self.context = tokens.prompt + tokens.output
        else:
            self._subagents[_key(named)] = served
        usd = self._price(tokens, hour_cache, named, served)
        self._counted[_key(named)] += tokens
        self._counted_usd[_key(named)] += usd or 0.0
        planner = self._host.cast.planner
        planner_usd = None
        if planner:
            planner_usd = usd if same_model(planner.id, named) else self._price(as_planner, hour_cache, planner.id)
        self._host.emit(
            Spent(
                phase=phase,
                model=served,
                named=named,
                speaker=speaker,
                requests=1,
                tokens=tokens,
                usd=usd,
                recached=recached,
                hour_cache=hour_cache,
                planner_usd=planner_usd,
            )
        )

    def stop_settling(self) -> None:
        """Once the wrong model has answered, the totals may file its tokens under either name."""
        self._can_settle = False

    def settle(self, phase: str, totals: Mapping[str, Mapping[str, Any]], *, ours: bool = True) -> None:
        """Account for what no message showed: subagents' output, and side requests.

        The totals run on across a resume; `ours=False` takes them as the starting point.
        """
        reported: dict[str, tuple[str, Tokens, float]] = {}
        for model, total in totals.items() if self._can_settle else ():
            keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            _, tokens, usd = reported.get(_key(model), (model, Tokens(), 0.0))
            is_listed = total.get("costBasis") == "list" or not ours
            reported[_key(model)] = (
                bare(model),
                tokens + Tokens(*map(total.__getitem__, keys)),
                usd + total["costUSD"] * is_listed,
            )
        for key, (model, tokens, listed_usd) in reported.items():
            rest = tokens - self._counted[key]
            self._counted[key] += rest
            if not ours:
                self._counted_usd[key] = listed_usd
            elif rest != Tokens():
                self._charge_rest(phase, model, rest, listed_usd - self._counted_usd[key])
        self._subagents.clear()

    def _charge_rest(self, phase: str, model: str, rest: Tokens, unexplained_usd: float) -> None:
        served = self._subagents.get(_key(model))
        usd = self._price(rest, False, model, served or model)
        if usd is not None and not ((rates := self._host.prices.rates(model)) and rates.configured):
            usd = max(usd, unexplained_usd)  # Claude Code knows each request's tier, and the fees for searches
        self._counted_usd[_key(model)] += usd or 0.0
        speaker: Speaker = "subagent" if served and not rest.prompt else "side"
        planner = self._host.cast.planner
        planner_usd = self._price(rest, False, planner.id) if planner else None
        name = served if served and speaker == "subagent" else model
        self._host.emit(
            Spent(
                phase=phase,
                model=name,
                named=model,
                speaker=speaker,
                requests=0,
                tokens=rest,
                usd=usd,
                planner_usd=planner_usd,
            )
        )

    def _price(self, tokens: Tokens, hour_cache: bool, *names: str) -> float | None:
        rates = next(filter(None, map(self._host.prices.rates, names)), None)
        return rates.cost(tokens, hour_cache=hour_cache) if rates else None
