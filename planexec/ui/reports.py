"""What the commands print that end with no receipt: lists of runs, plans, presets and findings."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from planexec.cost.money import dollars
from planexec.errors import Status
from planexec.results import Finding, Result, add_usd
from planexec.spelling import by_reason, list_some
from planexec.store.audit import Entry
from planexec.ui.console import Column, Part, err, out, say, show_table
from planexec.ui.wording import (
    duration,
    model_pair,
    one_line,
    plural,
    short_model,
    show_finding,
    show_question,
    step_title,
    styled_status,
)

if TYPE_CHECKING:
    from planexec import committing
    from planexec.store.runs import RunFolder
    from planexec.store.statistics import PairStats
    from planexec.workspace.undo import UndoResult


_MOST_FILES_ASKED_ABOUT = 200
_RUN_COLUMNS = (
    Column("run"),
    Column("status"),
    Column("USD", align="right"),
    Column("models", wraps=True),
)
_STATS_COLUMNS = (
    Column("models", wraps=True),
    Column("via"),
    Column("runs", align="right"),
    Column("verified", align="right"),
    Column("passed", align="right"),
    Column("first\ntry", align="right"),
    Column("escalated", align="right"),
    Column("USD per\nverified", align="right"),
    Column("quote\nerror", align="right"),
)

_BATCH_COLUMNS = (
    Column("plan", wraps=True),
    Column("model", wraps=True),
    Column("status"),
    Column("retries", align="right"),
    Column("USD", align="right"),
    Column("time", align="right"),
    Column("diff lines", align="right"),
)

_MOST_STEPS_LISTED = 200
_TITLE_WIDTH = 70

_SETTING_COLUMNS = (Column("key"), Column("value", wraps=True), Column("source", wraps=True))
_PRESET_COLUMNS = (Column("preset"), Column("sets", wraps=True))
_DIAGNOSIS_LABELS = {"info": ("ok     ", "green"), "warning": ("warning", "yellow"), "error": ("error  ", "red")}
_DIAGNOSIS_INDENT = len("warning  ")


def show_runs(listed: Sequence[tuple["RunFolder", Result]], total: int) -> None:
    if not listed:
        say(out, 'No runs yet. Start one with `planexec run "<task>"`.')
        return
    rows = [_run_row(folder, result) for folder, result in listed]
    show_table(out, _RUN_COLUMNS, rows)
    unlisted = total - len(listed)
    if unlisted > 0:
        say(out, (f"{unlisted} more: --limit 0 lists them all.", "dim"))


def _run_row(folder: "RunFolder", result: Result) -> list[Part]:
    # A journal with no end reads as interrupted, so only the lock can tell that the run is still going.
    if result.status is Status.INTERRUPTED and folder.is_running():
        status: Part = ("running", "cyan")
    elif result.undone:
        status = ("undone", "dim")
    else:
        status = styled_status(result.status)
    return [folder.id, status, dollars(result.usd), model_pair(result.planner, result.executor)]


def show_pruned(removed: Sequence[str], kept: Mapping[str, str]) -> None:
    say(out, f"Removed {plural(len(removed), 'run')}.")
    for run, reason in kept.items():
        say(out, f"Kept {run}: {reason}.")


def show_stats(pairs: Sequence["PairStats"]) -> None:
    if not pairs:
        say(out, "No run has reached execution yet.")
        return
    show_table(out, _STATS_COLUMNS, map(_stats_row, pairs))


def _stats_row(pair: "PairStats") -> list[str]:
    cost = "-"
    if pair.verified:
        cost = dollars(pair.usd_per_verified)
    forecast_error = "-"
    if pair.forecast_error is not None:
        forecast_error = f"±{pair.forecast_error:.0%}"
    return [
        model_pair(pair.planner, pair.executor),
        pair.via,
        str(pair.runs),
        str(pair.verified),
        str(pair.passed),
        f"{pair.first_try:.0%}",
        str(pair.escalations),
        cost,
        forecast_error,
    ]


def show_restored(run: str, verb: str, outcome: "UndoResult") -> None:
    """Say what `undo` or `apply` has done, and how to take it back."""
    written = [change.path for change in outcome.changes if change.new]
    removed = [change.path for change in outcome.changes if not change.new]
    if written or not removed:
        say(out, f"{verb}: {', '.join(written) or 'nothing, as all was already so'}")
    if removed:
        say(out, f"Removed: {', '.join(removed)}")
    if outcome.put_back:
        say(out, f"Put back, since they went missing during a command: {list_some(outcome.put_back)}")
    if outcome.left:
        say(out, f"Left, since they may be yours: {list_some(outcome.left)}")
        say(out, (f"To take those back too: `planexec undo {run} --all`", "dim"))
    if outcome.copies:
        say(out, f"Copies of what this replaced are in {outcome.copies}")
    if outcome.in_worktree:
        say(out, f"That is in the run's worktree; the commits on {outcome.in_worktree} are as they were.")
    say(out, (f"To take this back: `planexec undo {run}`", "dim"))


def show_committed(outcome: "committing.CommitResult") -> None:
    """Say what `commit` has made, and what it has left out."""
    if outcome.hook_output.strip():
        say(out, (outcome.hook_output.strip(), "dim"))
    say(out, f"Committed on {outcome.branch}:")
    for commit in outcome.commits:
        say(out, (commit.id[:8], "yellow"), f" {commit.subject} ", (f"({plural(len(commit.paths), 'file')})", "dim"))
    for reason, paths in by_reason(outcome.left_out).items():
        say(out, f"Left out ({reason}): {list_some(paths)}")
    if outcome.run_status not in (Status.VERIFIED, Status.PASSED):
        say(out, "No check has passed this work: the run ended as ", styled_status(outcome.run_status), ".")
    elif outcome.commit_status == "edited":
        say(out, "This is not just what passed the checks, so its status is ", ("edited", "bold yellow"), ".")
    say(out, (f"For a pull request's body: `planexec show {outcome.runs[-1]} --markdown`", "dim"))


def ask_about_files(question: str, reasons: Mapping[str, str]) -> bool:
    """List some files under the reason for doubting each, and ask what becomes of them."""
    for reason, paths in by_reason(reasons).items():
        say(err, (f"{reason.capitalize()}:", "yellow"))
        say(err, f"  {list_some(paths, most=_MOST_FILES_ASKED_ABOUT)}")
    return confirm(question)


def confirm(question: str) -> bool:
    import anyio

    from planexec.ui.asking import choose

    say(err, (question, "bold"))
    return anyio.run(choose, "yes", "no") == "y"


def show_audit(entries: Sequence[Entry]) -> None:
    if not entries:
        say(out, "Nothing is in the log.")
    for entry in entries:
        _show_entry(entry)


def _show_entry(entry: Entry) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at))
    style = "red" if entry.event == "deny" else ""
    detail = model_pair(entry.previous, entry.model)
    if entry.reason:
        detail += f": {entry.reason}"
    say(out, (when, "dim"), " ", (f"{entry.event:<8}", style), f" {detail} ", (f"[{entry.session}]", "dim"))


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
    show_table(out, _BATCH_COLUMNS, map(_batch_row, results))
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


def _batch_row(result: Result) -> list[Part]:
    return [
        Path(result.plan or "").name,
        short_model(result.executor or ""),
        styled_status(result.status),
        str(result.retries),
        dollars(result.usd),
        duration(result.seconds),
        str(result.diff_lines),
    ]


def show_plan_checks(results: Sequence[Result]) -> None:
    for result in results:
        for finding in result.findings:
            show_finding(out, finding, result.plan)
        for question in result.questions:
            show_question(out, question)
        if len(results) == 1:
            _show_steps(result)
        summary = result.error or _count_steps(result)
        say(out, f"{result.plan}: ", styled_status(result.status), f": {summary}")


def _show_steps(result: Result) -> None:
    for number, title in enumerate(result.steps[:_MOST_STEPS_LISTED], 1):
        tick = "✓" if number in result.steps_done else " "
        say(out, (f"{number:>4} {tick} {one_line(step_title(number, title), _TITLE_WIDTH)}", "dim"))


def _count_steps(result: Result) -> str:
    steps = plural(len(result.steps), "step")
    if result.steps and len(result.steps_done) == len(result.steps):
        return f"{steps}, all ticked"
    return f"{steps}, {len(result.steps_done)} ticked"


class SettingEntry(TypedDict):
    value: Any
    source: str


class PresetEntry(TypedDict):
    values: Mapping[str, Any]
    source: str


def show_presets(settings: Mapping[str, SettingEntry], presets: Mapping[str, PresetEntry], workdir: Path) -> None:
    setting_rows = [_setting_row(key, setting, workdir) for key, setting in settings.items()]
    show_table(out, _SETTING_COLUMNS, setting_rows)
    out.print()
    preset_rows = [_preset_row(name, preset) for name, preset in presets.items()]
    show_table(out, _PRESET_COLUMNS, preset_rows)


def _setting_row(key: str, setting: SettingEntry, workdir: Path) -> list[Part]:
    source = setting["source"].replace(f"{workdir}/", "")
    style = "dim" if setting["source"] == "default" else ""
    return [key, _format_value(setting["value"]), (source, style)]


def _preset_row(name: str, preset: PresetEntry) -> list[Part]:
    assignments = [f"{key} {_format_value(value)}" for key, value in preset["values"].items()]
    return [name, ", ".join(assignments)]


def _format_value(value: object) -> str:
    if isinstance(value, str):
        return value
    if value in (None, [], (), {}):
        return "-"
    return json.dumps(value, ensure_ascii=False)


def show_diagnosis(findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(out, _DIAGNOSIS_LABELS[finding.level], f"  {finding.message}", indent=_DIAGNOSIS_INDENT)
