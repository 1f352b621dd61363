"""One self-contained HTML page for a run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from msgspec.structs import replace

from planexec import events
from planexec.cost.money import dollars
from planexec.cost.prices import Prices
from planexec.files import read_text, replace_bytes
from planexec.plans.frontmatter import read_header
from planexec.prompts import Templates
from planexec.results import Result
from planexec.spelling import list_some
from planexec.store.state import RunState
from planexec.ui import receipt
from planexec.ui.wording import check_outcome, duration, token_count
from planexec.workspace.diff import Excerpt

_DIFF_HEADERS = ("diff ", "index ", "+++ ", "--- ")
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}

_CHART_WIDTH = 760
_CHART_HEIGHT = 150
_COLOURS = 6  # the classes c0 to c5 in run.html
_HEADROOM = 1.1
_SHORTEST_SPAN = 0.001

_SAFE_LINKS = ("https://", "http://", "mailto:")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def write_page(path: Path, state: RunState, excerpt: Excerpt) -> None:
    folder = state.folder
    settings = state.setup.settings
    overrides = settings.templates_folder(state.setup.origin.workdir)
    chart = build_chart(folder.events(), Prices(settings.models))
    plan = read_text(folder.plan) if folder.plan.exists() else ""
    page = render_page(
        Templates(overrides),
        state.result,
        chart=chart,
        plan=plan,
        diff=excerpt.diff,
        is_cut=excerpt.is_cut,
        too_large=excerpt.too_large,
    )
    replace_bytes(path, page)


class Point(NamedTuple):
    x: float
    context_y: float | None
    """None for spending that belongs to no single request."""
    cost_y: float
    colour: int
    subagent: bool
    label: str


class Line(NamedTuple):
    """A labelled dashed line across a chart."""

    position: float
    label: str


class Chart(NamedTuple):
    points: list[Point]
    marks: list[Line]
    """Vertical: where another model took over."""
    steps: list[Line]
    """Horizontal: the context sizes at which a price goes up."""
    legend: list[tuple[str, int]]
    most_tokens: str
    total: str
    span: str
    width: int = _CHART_WIDTH
    height: int = _CHART_HEIGHT


def render_page(
    templates: Templates,
    result: Result,
    *,
    chart: Chart | None,
    plan: str,
    diff: str,
    is_cut: bool = False,
    too_large: Sequence[str] = (),
) -> bytes:
    """Return the page as UTF-8."""
    page = templates.render(
        "run.html",
        result=result,
        headline=receipt.headline(result),
        headers=[column.title for column in receipt.PHASE_COLUMNS],
        rows=receipt.phase_rows(result),
        step_headers=[column.title.removesuffix(" and note") for column in receipt.STEP_COLUMNS],
        step_rows=_step_rows(result),
        last_message=receipt.executors_last_message(result),
        facts=list(receipt.facts(result)),
        checks=[(check, check_outcome(check)) for check in result.checks],
        chart=chart,
        plan=plan,
        plan_html=render_plan(plan),
        is_cut=is_cut,
        too_large=list_some(too_large),
        notes=[step for step in result.step_results if step.note],
        diff=[(_css_class(line), line) for line in diff.splitlines()],
    )
    return page.encode()


def _step_rows(result: Result) -> list[list[str]]:
    """Return the receipt's rows without their notes, which the page gives in full."""
    without_notes = [replace(step, note="") for step in result.step_results]
    return receipt.step_rows(replace(result, step_results=without_notes))


def _css_class(diff_line: str) -> str:
    if diff_line.startswith(_DIFF_HEADERS):
        return "file"
    return _DIFF_CLASSES.get(diff_line[:1], "")


class _Scale(NamedTuple):
    start: float
    seconds: float
    tokens: float
    usd: float

    def x(self, at: float) -> float:
        share = (at - self.start) / self.seconds
        share = min(1.0, max(0.0, share))
        return round(share * _CHART_WIDTH, 1)

    def tokens_y(self, tokens: int) -> float:
        return _y(tokens / self.tokens)

    def cost_y(self, usd: float) -> float:
        return _y(usd / (self.usd or 1))


def _y(share: float) -> float:
    return round(_CHART_HEIGHT * (1 - share), 1)


def build_chart(journal: Iterable[events.Event], prices: Prices) -> Chart | None:
    """Lay out a run's spending. Return None if it made no request."""
    timeline = _without_pauses(journal)
    spending = [event for event in timeline if isinstance(event, events.Spent)]
    if not spending:
        return None

    price_steps = _price_steps(spending, prices)
    scale = _fit_scale(spending, price_steps)
    colours = _assign_colours(spending)
    return Chart(
        points=_points(spending, scale, colours),
        marks=_marks(timeline, scale),
        steps=[Line(scale.tokens_y(tokens), f"price step, {token_count(tokens)}") for tokens in price_steps],
        legend=list(colours.items()),
        most_tokens=token_count(round(scale.tokens)),
        total=dollars(scale.usd),
        span=duration(scale.seconds),
    )


def _without_pauses(journal: Iterable[events.Event]) -> list[events.Event]:
    """Move events earlier by however long the run had been stopped, which may be days."""
    timeline = []
    paused = 0.0
    previous = None
    for event in journal:
        follows_a_stop = isinstance(event, events.Resumed) or isinstance(previous, events.Ended)
        if previous and follows_a_stop:
            paused += event.at - previous.at
        timeline.append(replace(event, at=event.at - paused))
        previous = event
    return timeline


def _price_steps(spending: Sequence[events.Spent], prices: Prices) -> list[int]:
    """Return the context sizes at which any of the run's models gets dearer."""
    steps: set[int] = set()
    for model in {spent.named for spent in spending}:
        rates = prices.rates(model)
        if rates:
            steps.update(tier.start for tier in rates.tiers[1:])
    return sorted(steps)


def _fit_scale(spending: Sequence[events.Spent], price_steps: Sequence[int]) -> _Scale:
    start = spending[0].at
    end = spending[-1].at
    prompts = [spent.tokens.prompt for spent in spending if spent.requests]
    most_tokens = max([1, *price_steps, *prompts])
    return _Scale(
        start=start,
        seconds=max(end - start, _SHORTEST_SPAN),
        tokens=most_tokens * _HEADROOM,
        usd=sum(spent.usd or 0.0 for spent in spending),
    )


def _assign_colours(spending: Sequence[events.Spent]) -> dict[str, int]:
    colours: dict[str, int] = {}
    for spent in spending:
        if spent.model not in colours:
            colours[spent.model] = len(colours) % _COLOURS
    return colours


def _points(spending: Sequence[events.Spent], scale: _Scale, colours: dict[str, int]) -> list[Point]:
    points = []
    usd_so_far = 0.0
    for spent in spending:
        usd_so_far += spent.usd or 0.0
        point = Point(
            x=scale.x(spent.at),
            context_y=scale.tokens_y(spent.tokens.prompt) if spent.requests else None,
            cost_y=scale.cost_y(usd_so_far),
            colour=colours[spent.model],
            subagent=spent.speaker != "main",
            label=f"{spent.phase}: {spent.model}, {spent.tokens.prompt:,} tokens, {dollars(spent.usd)}",
        )
        points.append(point)
    return points


def _marks(timeline: Sequence[events.Event], scale: _Scale) -> list[Line]:
    marks = []
    for event in timeline:
        match event:
            case events.Switched():
                marks.append(Line(scale.x(event.at), "switch"))
            case events.PhaseBegan(phase="check"):
                marks.append(Line(scale.x(event.at), "handoff"))
            case events.Escalated():
                marks.append(Line(scale.x(event.at), "escalation"))
    return marks


class _PlanRenderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Admit only links to the web. Any other stays as it was written."""
        return url.lower().startswith(_SAFE_LINKS)


def render_plan(plan: str) -> Markup:
    """Render a plan. Its HTML stays text, and an image becomes a link to it."""
    renderer = _PlanRenderer("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
    header = read_header(plan)
    tokens = renderer.parse(plan[header.length :])
    _draw_boxes(tokens)
    html = Markup(renderer.renderer.render(tokens, renderer.options, {}))
    if header.length and not header.provenance:  # some tools keep the steps there
        return Markup("<pre>{}</pre>").format(plan[: header.length]) + html
    return html


def _draw_boxes(tokens: list[Token]) -> None:
    # An item's text comes two tokens after its start, inside a paragraph.
    for item, inline in zip(tokens, tokens[2:], strict=False):
        if item.type == "list_item_open" and inline.children:
            text = inline.children[0]
            if text.type == "text" and text.content[:4] in _BOXES:
                text.content = _BOXES[text.content[:4]] + text.content[4:]
