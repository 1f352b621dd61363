"""The quote, side by side."""

from rich.console import Console

from planexec.cost.money import dollars
from planexec.results import Estimate, Quote
from planexec.ui.console import say, table


def show_quote(console: Console, quote: Quote) -> None:
    cache = "warm" if quote.cache_warm else "cold"
    basis = f" for about {quote.requests} requests, from {quote.context_tokens:,} tokens of context (cache {cache})"
    say(console, ("Estimate", "bold"), basis)

    def row(estimate: Estimate) -> list[tuple[str, str]]:
        is_chosen = estimate.route == quote.route
        cells = [f"{'›' if is_chosen else ' '} {estimate.route}", dollars(estimate.one_off_usd)]
        cells += [dollars(estimate.total_usd), _payback(estimate, quote)]
        return [(cell, "bold" if is_chosen else "") for cell in cells]

    table(console, "  route|>one-off|>execution|pays back", map(row, quote.estimates))
    say(console, f"Route: {quote.route} ({quote.reason}).")


def _payback(estimate: Estimate, quote: Quote) -> str:
    if not estimate.fits:
        return "does not fit the window"
    if estimate.route == "stay" or None in (estimate.total_usd, quote.of("stay").total_usd):
        return ""
    after = estimate.pays_back_after
    return "never" if after is None else "at once" if after == 1 else f"after {after} requests"
