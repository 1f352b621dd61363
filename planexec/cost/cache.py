"""How long a prompt cache lives, and whether it pays to keep one alive through a pause."""

from planexec.cost.prices import Rates
from planexec.results import Tokens

CHANCE_OF_REVISION = 0.27
"""Of 66 plans that were handed in, in the sessions that docs/benchmarks.md credits, 18 were sent back."""
_SECONDS = 300
_HOUR_SECONDS = 3600
_RENEWAL_INPUT = 400
_RENEWAL_OUTPUT = 60


def lifetime(*, hour_cache: bool) -> int:
    """Return the seconds for which a cache outlives its last use."""
    if hour_cache:
        return _HOUR_SECONDS
    return _SECONDS


def is_cache_warm(idle_seconds: float, *, hour_cache: bool) -> bool:
    return idle_seconds < lifetime(hour_cache=hour_cache)


def pays_to_renew(rates: Rates, tokens: int, *, hour_cache: bool, renewals: int, chance_of_use: float) -> bool:
    """Say whether one more read of a cache is expected to cost less than it saves.

    `renewals` have been made in this pause already. Long pauses go on: of those that have lasted
    n lifetimes, about one in n + 1 ends within the next.
    """
    renewal = Tokens(input=_RENEWAL_INPUT, output=_RENEWAL_OUTPUT, cache_read=tokens)
    rewriting_usd = rates.cost(Tokens(cache_write=tokens), hour_cache=hour_cache)
    saving_usd = rewriting_usd - rates.cost(Tokens(cache_read=tokens))
    lifetimes_so_far = renewals + 1
    chance_of_ending = 1 / (lifetimes_so_far + 1)
    return chance_of_use * chance_of_ending * saving_usd > rates.cost(renewal)
