"""Lists and reports on stdout."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.results import Finding, Result, add_usd
from planexec.ui import console as ui
from planexec.ui.console import out, say, short, table

if TYPE_CHECKING:
    from planexec.store.audit import Entry
    from planexec.store.runs import RunFolder
    from planexec.store.statistics import PairStats

_NO_RUNS = 'No runs yet. Start one with `planexec run "<task>"`.'


def _pair(planner: str | None, executor: str | None) -> str:
    return " → ".join(short(model) for model in (planner, executor) if model)


def show_runs(listed: Sequence[tuple["RunFolder", Result]], total: int) -> None:
    def row(folder: "RunFolder", result: Result) -> list[str | tuple[str, str]]:
        is_running = result.status is Status.INTERRUPTED and folder.is_running()
        status = ("running", "cyan") if is_running else ("undone", "dim") if result.undone else ui.status(result.status)
        return [folder.id, status, dollars(result.usd), _pair(result.planner, result.executor)]

    if not listed:
        return say(out, _NO_RUNS)
    table(out, "run|status|>USD|~models", (row(*item) for item in listed))
    if total > len(listed):
        say(out, (f"{total - len(listed)} more: --limit 0 lists them all.", "dim"))


def show_pruned(removed: Sequence[str], kept: dict[str, str]) -> None:
    say(out, f"Removed {ui.plural(len(removed), 'run')}.")
    for run, reason in kept.items():
        say(out, f"Kept {run}: {reason}.")


def show_stats(pairs: Sequence["PairStats"]) -> None:
    def row(pair: "PairStats") -> list[str]:
        cost = dollars(pair.usd_per_verified) if pair.verified else "-"
        error = "-" if pair.forecast_error is None else f"±{pair.forecast_error:.0%}"
        counts = [str(pair.runs), f"{pair.first_try:.0%}", str(pair.escalations)]
        return [_pair(pair.planner, pair.executor), pair.via, *counts, cost, error]

    if not pairs:
        return say(out, "No run has reached execution yet.")
    table(out, "~models|via|>runs|>1st try|>escalated|>$/verified|>forecast", map(row, pairs))


def show_batch(results: Sequence[Result], keep: str | None) -> None:
    def row(result: Result) -> list[str | tuple[str, str]]:
        counts = [str(max(0, len(result.attempts) - 1)), dollars(result.usd), ui.duration(result.seconds)]
        name = Path(result.plan or "").name
        return [name, short(result.executor or ""), ui.status(result.status), *counts, str(result.diff_lines)]

    out.print()
    table(out, "~plan|~model|status|>retries|>USD|>time|>diff lines", map(row, results))
    say(out, f"\nTotal: {dollars(add_usd(*(result.usd for result in results)))}")
    for result in results:
        if result.error:
            say(out, (f"{result.run}: ", "bold"), result.error)
        elif result.branch and result.changed:
            say(out, (f"{result.branch}", "bold"), f": {result.plan} by {result.executor}")
        for asked in result.questions:
            ui.question(out, asked)
    if keep:
        say(out, ("Keep ", "bold green"), f"the cheapest that verified: `git merge {keep}`")


def show_checks(results: Sequence[Result]) -> None:
    for result in results:
        for found in result.findings:
            ui.finding(out, found, result.plan or "")
        for asked in result.questions:
            ui.question(out, asked)
        if len(results) == 1:
            for number, title in enumerate(result.steps[:200], 1):
                say(out, (f"{number:>4} {'✓' if number in result.steps_done else ' '} {ui.one_line(title, 70)}", "dim"))
        is_done = result.steps and len(result.steps_done) == len(result.steps)
        summary = f"{ui.plural(len(result.steps), 'step')}, {'all' if is_done else len(result.steps_done)} ticked"
        say(out, f"{result.plan}: ", ui.status(result.status), f": {result.error or summary}")


def show_diff(patch: str) -> None:
    if not out.is_terminal:
        sys.stdout.write(patch)  # a pipe gets the text as it is
        return
    coloured = ui.text(patch.removesuffix("\n") or "The run changed nothing.")
    for pattern, style in ((r"\+", "green"), ("-", "red"), ("@@", "cyan"), ("diff ", "bold")):
        coloured.highlight_regex(f"(?m)^{pattern}.*$", style)
    out.print(coloured, soft_wrap=True)


def show_presets(values: dict[str, Any], presets: dict[str, Any], workdir: Path) -> None:
    def shown(value: object) -> str:
        return (
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value or value == 0 else "-"
        )

    def source(item: dict[str, Any]) -> tuple[str, str]:
        return item["source"].replace(f"{workdir}/", ""), "dim" if item["source"] == "default" else ""

    table(out, "key|~value|~source", ([key, shown(item["value"]), source(item)] for key, item in values.items()))
    out.print()
    settings = {name: ", ".join(f"{k} {shown(v)}" for k, v in item["values"].items()) for name, item in presets.items()}
    table(out, "preset|~sets", settings.items())


def show_diagnosis(findings: Sequence[Finding]) -> None:
    marks = {"info": ("ok     ", "green"), "warning": ("warning", "yellow"), "error": ("error  ", "red")}
    for found in findings:
        say(out, marks[found.level], f"  {found.message}")


def show_audit(entries: Sequence["Entry"]) -> None:
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at))
        event = (f"{entry.event:<8}", "red" if entry.event == "deny" else "")
        reason = f": {entry.reason}" if entry.reason else ""
        say(
            out,
            (when, "dim"),
            " ",
            event,
            f" {_pair(entry.previous, entry.model)}{reason} ",
            (f"[{entry.session}]", "dim"),
        )
    if not entries:
        say(out, "Nothing is in the log.")
