"""One self-contained HTML page for a run."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from planexec.cost.prices import Prices
from planexec.files import read_text, replace_bytes
from planexec.prompts import Templates
from planexec.results import Result
from planexec.spelling import list_some
from planexec.store.state.run_state import RunState
from planexec.store.workspace.excerpt import Excerpt
from planexec.ui import receipt, steps
from planexec.ui.chart import Chart, build_chart
from planexec.ui.markdown import render_plan
from planexec.ui.messages import check_outcome

_DIFF_HEADERS = ("diff ", "index ", "+++ ", "--- ")
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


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
        step_headers=[column.title.removesuffix(" and note") for column in steps.STEP_COLUMNS],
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
    return steps.step_rows(replace(result, step_results=without_notes))


def _css_class(diff_line: str) -> str:
    if diff_line.startswith(_DIFF_HEADERS):
        return "file"
    return _DIFF_CLASSES.get(diff_line[:1], "")
