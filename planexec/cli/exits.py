"""The one place where outcomes become output and exit codes."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeGuard

import typer

from planexec.cli.json_output import print_batch, print_json
from planexec.errors import Invalid, Status, Stop
from planexec.results import Result


def finish(result: Result, as_json: bool) -> NoReturn:
    """Print a result and the commands that may come next, and exit with its code."""
    show_result(result, as_json=as_json)
    if not as_json:
        show_next(result)
    sys.exit(result.exit_code)


def show_result(result: Result, *, as_json: bool) -> None:
    from planexec.ui.console import err, out
    from planexec.ui.receipt import show_receipt

    receipt_shown = False
    if as_json:
        print_json(result)
    elif result.run:
        show_receipt(out, result)
        receipt_shown = True

    # Whoever redirects stdout still hears of a failure.
    only_stderr_is_watched = err.is_terminal and not out.is_terminal
    if result.error and (not receipt_shown or only_stderr_is_watched):
        show_error(result.status, result.error)


def show_next(result: Result) -> None:
    """Print the commands that make sense after a run."""
    from planexec.ui.console import out
    from planexec.ui.next_steps import next_actions, show_next_commands

    if result.run and next_actions(result):
        show_next_commands(out, result, _short_name(result.run))


def _short_name(run: str) -> str:
    """Return the time in a run's id, which keeps a command on one line, unless another run shares that time."""
    from planexec.store.runs import Runs

    date, clock, _ = run.split("-", 2)
    name = f"{date}-{clock}"
    matches = [other for other in Runs.near(Path.cwd()).ids() if name in other]
    return name if matches == [run] else run


def finish_batch(status: Status, results: Sequence[Result], as_json: bool, **fields: str | None) -> NoReturn:
    """Print the results of several runs, and exit with the code of `status`."""
    from planexec.ui.batch import show_batch

    if not results[0].run:  # the batch was refused before any run began
        finish(results[0], as_json)
    if as_json:
        print_batch(status, results, **fields)
    else:
        show_batch(results, branch_to_keep=fields.get("keep"))
    sys.exit(status.exit_code)


def batch_status(results: Sequence[Result]) -> Status:
    """Return the status with the highest exit code, or `ok` for a mix of successes."""
    statuses = [result.status for result in results]
    worst = max(statuses, key=lambda status: status.exit_code)
    if worst.exit_code == 0 and len(set(statuses)) > 1:
        return Status.OK
    return worst


def show_error(status: Status, message: str) -> None:
    from planexec.ui.console import err, say
    from planexec.ui.messages import styled_status

    with suppress(OSError):  # the terminal may be gone; the exit code is still owed
        say(err, styled_status(status), f": {message}")


@contextmanager
def exit_on_error(*, as_json: bool) -> Iterator[None]:
    """Turn any exception into a message and an exit code."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if _asks_for_help(error):
            print(error.format_message())
            sys.exit(Status.INVALID.exit_code)
        finish(Result.of(_explain(error)), as_json)


def _asks_for_help(error: BaseException) -> TypeGuard[typer.TyperException]:
    # Typer does not export the class that it raises for a bare `planexec` or `planexec hooks`.
    return type(error).__name__ == "NoArgsIsHelpError"


def _explain(error: BaseException) -> Stop:
    match error:
        case Stop():
            return error
        case KeyboardInterrupt() | typer.Abort():
            return Stop(Status.INTERRUPTED, "Interrupted.")
        case typer.TyperException():
            context = getattr(error, "ctx", None)
            command = context.command_path if context else "planexec"
            return Invalid(error.format_message(), f"See `{command} --help`.")
        case OSError():
            file = error.filename or "A file"
            return Invalid(f"{file}: {error.strerror}.", "Mend that, and try again.")
        case _:
            log = _save_traceback(error)
            cause = f"planexec crashed: {error!r}. The traceback is in {log}."
            return Stop(Status.CRASHED, cause, "Try `planexec doctor`.")


def _save_traceback(error: BaseException) -> Path:
    import traceback

    from planexec.project import user_state_dir

    log = user_state_dir() / f"crash-{time.strftime('%Y%m%d-%H%M%S')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("".join(traceback.format_exception(error)), errors="backslashreplace")
    return log
