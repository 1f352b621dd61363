"""The estimated cost of each route, side by side."""

from rich.console import Console

from planexec.cost.money import dollars
from planexec.results import Estimate, Quote
from planexec.ui.console import Column, Part, say, show_table

_COLUMNS = (
    Column("  route"),  # indented past the marker of the chosen one
    Column("means"),
    Column("to start", align="right"),
    Column("in all", align="right"),
    Column("pays back"),
)
_MEANINGS = {
    "stay": "the planner executes",
    "switch": "same session, new model",
    "handoff": "new session, plan only",
}


def show_quote(console: Console, quote: Quote) -> None:
    cache = "warm" if quote.cache_warm else "cold"
    basis = f": about {quote.requests} requests, from {quote.context_tokens:,} tokens (cache {cache})"
    say(console, ("Estimate for execution", "bold"), basis)
    rows = [_row(estimate, quote) for estimate in quote.estimates]
    show_table(console, _COLUMNS, rows)
    say(console, describe_route(quote))


def describe_cost(quote: Quote) -> str:
    """Say in a sentence what the chosen route will cost, and what staying on the planner would."""
    chosen = quote.of(quote.route)
    if quote.route == "stay":
        return f"About {dollars(chosen.total_usd)}, staying on the planner."
    sentence = f"About {dollars(chosen.total_usd)} by {quote.route}"
    if quote.route == "switch":
        sentence += f", with a cache fee of {dollars(chosen.one_off_usd)}"
    return f"{sentence}; {dollars(quote.of('stay').total_usd)} on the planner."


def describe_route(quote: Quote) -> str:
    return f"Route: {quote.route} ({quote.reason})."


def _row(estimate: Estimate, quote: Quote) -> list[Part]:
    marker = " "
    style = ""
    if estimate.route == quote.route:
        marker = "›"
        style = "bold"
    cells = [
        f"{marker} {estimate.route}",
        _MEANINGS[estimate.route],
        dollars(estimate.one_off_usd),
        dollars(estimate.total_usd),
        _payback(estimate, quote),
    ]
    return [(cell, style) for cell in cells]


def _payback(estimate: Estimate, quote: Quote) -> str:
    """Say when a route becomes cheaper than staying on the planner."""
    if not estimate.fits:
        return "does not fit the window"
    if estimate.route == "stay":
        return ""
    if estimate.total_usd is None or quote.of("stay").total_usd is None:
        return ""
    if estimate.pays_back_after is None:
        return "never"
    if estimate.pays_back_after == 1:
        return "at once"
    return f"after {estimate.pays_back_after} requests"
