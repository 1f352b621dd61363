"""The options and arguments that commands share, declared once."""

from pathlib import Path
from typing import Annotated

import typer

_MOST_COMPLETIONS = 50


def _complete_run_id(incomplete: str) -> list[str]:
    from planexec.store.runs import Runs

    run_ids = Runs.near(Path.cwd()).ids()
    matches = [run_id for run_id in run_ids if run_id.startswith(incomplete)]
    return matches[:_MOST_COMPLETIONS]


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Approve the plan unread. Its checks run confined, or not at all.")
]
SkipCommands = Annotated[
    bool, typer.Option("--yes", "-y", help="Skip, unasked, the plan's checks that cannot be confined.")
]
Trust = Annotated[bool, typer.Option("--trust", help="Let this repository's own commands and settings apply.")]
Worktree = Annotated[bool, typer.Option("--worktree", help="Work on a new branch, in a git worktree.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, metavar="N", help="How many to run at once.")]
Task = Annotated[str | None, typer.Argument(metavar="TASK", help="What to do, or - to read it from stdin.")]
TaskFile = Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the task from a file.")]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A Markdown plan.")]
PlanFiles = Annotated[list[Path], typer.Argument(metavar="PLAN...", help="Markdown plans.")]
PlansToHandOff = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PLAN...", help="Markdown plans, or - for one on stdin. Default: choose from the latest."),
]
RunId = Annotated[
    str | None,
    typer.Argument(
        metavar="RUN", help="A run's id, or any part of it. Default: the latest.", autocompletion=_complete_run_id
    ),
]
