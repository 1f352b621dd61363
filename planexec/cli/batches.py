"""The command line's part in handing off several plans, which may form a chain."""

import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from planexec.cli.exits import batch_status, finish_batch
from planexec.cli.json_output import print_batch

if TYPE_CHECKING:
    from planexec.results import BatchResults

InOrder = Annotated[bool, typer.Option("--in-order", help="A plan with no depends_on builds on those before it.")]


def finish_plans(results: "BatchResults", as_json: bool) -> NoReturn:
    """Print the results of several plans and exit. A chain has the status of its merged work."""
    from planexec.ui.batch import show_chain

    whole = results.whole
    if whole is None:
        finish_batch(batch_status(results), results, as_json)
    if as_json:
        print_batch(whole.status, results, error=whole.error, branch=whole.branch, whole=whole)
    else:
        show_chain(results, whole)
    sys.exit(whole.exit_code)


def finish_if_chain(results: "BatchResults", as_json: bool) -> None:
    """Print a resumed chain and exit, or return if it was a single run that was resumed."""
    if results.whole:
        finish_plans(results, as_json)
