"""One self-contained HTML page for a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planexec import events as e
from planexec.cost.money import dollars
from planexec.cost.prices import Prices
from planexec.files import read_text, replace_bytes
from planexec.prompts import Templates
from planexec.store.record import Record
from planexec.store.runs import RunFolder
from planexec.ui import console as ui
from planexec.ui import receipt

WIDTH, HEIGHT = 760, 150
_COLOURS = 6


def write_page(path: Path, folder: RunFolder, record: Record, diff: str) -> None:
    result = record.result
    page = Templates(record.settings.templates_folder(Path(record.started.workdir))).render(
        "run.html",
        result=result,
        headline=receipt.headline(result),
        headers=[header.lstrip(">~") for header in receipt.PHASE_HEADERS.split("|")],
        rows=list(receipt.phase_rows(result)),
        facts=list(receipt.facts(result)),
        checks=[(check, receipt.verdict(check)) for check in result.checks],
        chart=_chart(list(folder.events()), Prices(record.settings.models)),
        plan=read_text(folder.plan) if folder.plan.exists() else "",
        diff=[(_diff_style(line), line) for line in diff.splitlines()],
    )
    replace_bytes(path, page.encode(errors="replace"))


def _diff_style(line: str) -> str:
    if line.startswith(("diff ", "index ", "+++ ", "--- ")):
        return "file"
    return {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "")


def _chart(events: Sequence[e.Event], prices: Prices) -> dict[str, Any] | None:
    timed = _on_the_clock(events)
    spending = [(at, event) for at, event in timed if isinstance(event, e.Spent)]
    if not spending:
        return None
    models = list(dict.fromkeys(event.model for _, event in spending))
    start, span = spending[0][0], max(spending[-1][0] - spending[0][0], 0.001)
    tiers = {t.start for _, event in spending if (rates := prices.rates(event.named)) for t in rates.tiers[1:]}
    most_tokens = max(1, *tiers, *(event.tokens.prompt for _, event in spending if event.requests)) * 1.1
    total = sum(event.usd or 0.0 for _, event in spending)

    def x(at: float) -> float:
        return round(min(1.0, max(0.0, (at - start) / span)) * WIDTH, 1)

    def y(share: float) -> float:
        return round(HEIGHT * (1 - share), 1)

    points, spent = [], 0.0
    for at, event in spending:
        spent += event.usd or 0.0
        points.append(
            {
                "x": x(at),
                "context_y": y(event.tokens.prompt / most_tokens) if event.requests else None,
                "cost_y": y(spent / (total or 1)),
                "colour": models.index(event.model) % _COLOURS,
                "subagent": event.speaker != "main",
                "label": f"{event.phase}: {event.model}, {event.tokens.prompt:,} tokens, {dollars(event.usd)}",
            }
        )
    marks = [(x(at), "switch") for at, event in timed if isinstance(event, e.Switched)]
    marks += [(x(at), "handoff") for at, event in timed if isinstance(event, e.PhaseBegan) and event.phase == "check"]
    marks += [(x(at), "escalation") for at, event in timed if isinstance(event, e.Escalated)]
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "points": points,
        "marks": marks,
        "steps": [(y(tier / most_tokens), f"price step, {ui.count(tier)}") for tier in sorted(tiers)],
        "legend": [(model, index % _COLOURS) for index, model in enumerate(models)],
        "most_tokens": ui.count(round(most_tokens)),
        "total": dollars(total),
        "span": ui.duration(span),
    }


def _on_the_clock(events: Sequence[e.Event]) -> list[tuple[float, e.Event]]:
    """Each event with its time, less any nights that passed between a stop and a resume."""
    timed, paused = [], 0.0
    for previous, event in zip([events[0], *events], events, strict=False):
        paused += event.at - previous.at if isinstance(event, e.Resumed) or isinstance(previous, e.Ended) else 0
        timed.append((event.at - paused, event))
    return timed
