"""The one place where outcomes become output and exit codes."""

import io
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeGuard

import msgspec
import typer

from planexec.errors import Invalid, Status, Stop
from planexec.files import replace_surrogates
from planexec.results import Result, add_usd

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from planexec.results import BatchResults


def finish(result: Result, as_json: bool) -> NoReturn:
    """Print a result and the commands that may come next, and exit with its code."""
    show_result(result, as_json=as_json)
    if not as_json:
        show_next(result)
    sys.exit(result.exit_code)


def show_result(result: Result, *, as_json: bool) -> None:
    from planexec.store.runs import Runs
    from planexec.store.state import RunState
    from planexec.ui.console import err, out
    from planexec.ui.receipt import show_receipt

    receipt_shown = False
    if as_json:
        print_json(result)
    elif result.run:
        show_receipt(out, RunState(Runs.near(Path.cwd()).open(result.run)))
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
    from planexec.ui.reports import show_batch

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
    from planexec.ui.wording import styled_status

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


def finish_plans(results: "BatchResults", as_json: bool) -> NoReturn:
    """Print the results of several plans and exit. A chain has the status of its merged work."""
    from planexec.ui.reports import show_chain

    whole = results.whole
    if whole is None:
        finish_batch(batch_status(results), results, as_json)
    if as_json:
        print_batch(whole.status, results, error=whole.error, branch=whole.branch, whole=whole)
    else:
        show_chain(results, whole)
    sys.exit(whole.exit_code)


def print_json(value: object) -> None:
    try:
        encoded = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        encodable = _without_surrogates(msgspec.to_builtins(value))
        encoded = msgspec.json.encode(encodable)
    sys.stdout.buffer.write(encoded + b"\n")
    sys.stdout.flush()


def print_ok(**fields: object) -> None:
    print_json({"status": Status.OK, **fields})


def print_batch(status: Status, results: Sequence[Result], **fields: object) -> None:
    """Print several results, under the error of the first that has the batch's `status`."""
    errors = [result.error for result in results if result.status is status]
    error = errors[0] if errors else None
    usd = add_usd(*(result.usd for result in results))
    print_json({"status": status, "usd": usd, "runs": results, "error": error, **fields})


def _without_surrogates(value: object) -> object:
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, list | tuple):
        return [_without_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return value


class _Stdout(io.FileIO):
    """Keeps a failure to write instead of raising it, so that a command still reaches its own exit code."""

    def __init__(self) -> None:
        super().__init__(sys.stdout.fileno(), "w", closefd=False)
        self.is_terminal = self.isatty()
        self.failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Nothing is lost to a reader that has left: `head` with its lines, or a terminal that was closed.
            reader_left = isinstance(error, BrokenPipeError) or self.is_terminal
            if not reader_left:
                self.failure = error
            return memoryview(data).nbytes


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Turn a successful exit into a failure if the command's output could not be written."""
    if sys.stdout is None:
        show_error(Status.INVALID, "Cannot write to stdout: it is closed. To discard the output, use `>/dev/null`.")
        sys.exit(Status.INVALID.exit_code)

    stdout = _Stdout()
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(stdout), encoding=sys.stdout.encoding, errors="replace", line_buffering=True
    )
    try:
        yield
    except SystemExit as system_exit:
        sys.stdout.flush()
        if stdout.failure is None:
            raise
        reason = stdout.failure.strerror
        show_error(Status.INVALID, f"Cannot write to stdout: {reason}. The output is incomplete; send it elsewhere.")
        sys.exit(system_exit.code or Status.INVALID.exit_code)
