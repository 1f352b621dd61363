"""One self-contained HTML page for a run."""

from pathlib import Path

from planexec.cost.prices import Prices
from planexec.files import read_text, replace_bytes
from planexec.prompts import Templates
from planexec.results import Result
from planexec.store.record import Record
from planexec.store.runs import RunFolder
from planexec.ui import receipt
from planexec.ui.chart import Chart, build_chart
from planexec.ui.formats import replace_surrogates
from planexec.ui.messages import check_outcome

_DIFF_HEADERS = ("diff ", "index ", "+++ ", "--- ")
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


def write_page(path: Path, folder: RunFolder, record: Record, diff: str) -> None:
    overrides = record.settings.templates_folder(Path(record.started.workdir))
    chart = build_chart(folder.events(), Prices(record.settings.models))
    plan = read_text(folder.plan) if folder.plan.exists() else ""
    page = render_page(Templates(overrides), record.result, chart=chart, plan=plan, diff=diff)
    replace_bytes(path, page)


def render_page(templates: Templates, result: Result, *, chart: Chart | None, plan: str, diff: str) -> bytes:
    """Return the page as UTF-8."""
    page = templates.render(
        "run.html",
        result=result,
        headline=receipt.headline(result),
        headers=[column.title for column in receipt.PHASE_COLUMNS],
        rows=receipt.phase_rows(result),
        facts=list(receipt.facts(result)),
        checks=[(check, check_outcome(check)) for check in result.checks],
        chart=chart,
        plan=plan,
        diff=[(_css_class(line), line) for line in diff.splitlines()],
    )
    return replace_surrogates(page).encode()


def _css_class(diff_line: str) -> str:
    if diff_line.startswith(_DIFF_HEADERS):
        return "file"
    return _DIFF_CLASSES.get(diff_line[:1], "")
