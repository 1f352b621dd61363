"""The summary of several runs that were started together."""

from collections.abc import Sequence
from pathlib import Path

from planexec.cost.money import dollars
from planexec.results import Result, add_usd
from planexec.ui.console import Part, out, say
from planexec.ui.formats import duration, short_model
from planexec.ui.messages import show_question, styled_status
from planexec.ui.table import Column, show_table

_COLUMNS = (
    Column("plan", wraps=True),
    Column("model", wraps=True),
    Column("status"),
    Column("retries", align="right"),
    Column("USD", align="right"),
    Column("time", align="right"),
    Column("diff lines", align="right"),
)


def show_batch(results: Sequence[Result], branch_to_keep: str | None) -> None:
    _show_totals(results)
    for result in results:
        if result.branch and result.changed and not result.error:
            say(out, (result.branch, "bold"), f": {result.plan} by {result.executor}")
        _show_problems(result)
    if branch_to_keep:
        status = next(result.status for result in results if result.branch == branch_to_keep)
        say(out, ("Keep ", "bold green"), f"the cheapest that {status}: `git merge {branch_to_keep}`")


def show_chain(results: Sequence[Result], whole: Result) -> None:
    """Show plans that build on each other, and the one branch that they end on."""
    _show_totals(results)
    for result in results:
        _show_problems(result)
    if whole.error:
        say(out, styled_status(whole.status), f": {whole.error}")
    elif whole.branch:
        say(out, styled_status(whole.status), " as a whole, on ", (whole.branch, "bold"))
        say(out, f"Take it with `git merge {whole.branch}` or `planexec apply {whole.run}`.")
    for finding in whole.findings:
        if finding.code == "not-committed":
            say(out, finding.message)


def _show_totals(results: Sequence[Result]) -> None:
    out.print()
    show_table(out, _COLUMNS, map(_row, results))
    total = add_usd(*(result.usd for result in results))
    say(out, f"\nTotal: {dollars(total)}")


def _show_problems(result: Result) -> None:
    for finding in result.findings:
        if finding.code == "depends-on":
            say(out, (f"{result.plan}: ", "bold"), finding.message)
    if result.error:
        say(out, (f"{result.run}: ", "bold"), result.error)
    for question in result.questions:
        show_question(out, question)


def _row(result: Result) -> list[Part]:
    return [
        Path(result.plan or "").name,
        short_model(result.executor or ""),
        styled_status(result.status),
        str(result.retries),
        dollars(result.usd),
        duration(result.seconds),
        str(result.diff_lines),
    ]
