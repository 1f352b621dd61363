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
    out.print()
    show_table(out, _COLUMNS, map(_row, results))
    total = add_usd(*(result.usd for result in results))
    say(out, f"\nTotal: {dollars(total)}")

    for result in results:
        if result.error:
            say(out, (f"{result.run}: ", "bold"), result.error)
        elif result.branch and result.changed:
            say(out, (result.branch, "bold"), f": {result.plan} by {result.executor}")
        for question in result.questions:
            show_question(out, question)
    if branch_to_keep:
        status = next(result.status for result in results if result.branch == branch_to_keep)
        say(out, ("Keep ", "bold green"), f"the cheapest that {status}: `git merge {branch_to_keep}`")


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
