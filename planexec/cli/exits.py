"""The one place where outcomes become output and exit codes."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import msgspec
import typer

from planexec.errors import Status, Stop
from planexec.results import Result, add_usd


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def print_ok(**fields: object) -> None:
    print_json({"status": Status.OK, **fields})


def finish(result: Result, as_json: bool) -> NoReturn:
    from planexec.ui import console as ui
    from planexec.ui.receipt import show_receipt

    with suppress(OSError):  # the terminal may be gone; the exit code is still owed
        if as_json:
            print_json(result)
        if result.run and not as_json:
            show_receipt(ui.out, result)
        # Whoever redirects stdout still hears of a failure.
        if result.error and (as_json or not result.run or (not ui.out.is_terminal and ui.err.is_terminal)):
            ui.say(ui.err, ui.status(result.status), f": {result.error}")
    sys.exit(result.exit_code)


def worst(results: Sequence[Result]) -> Status:
    status = max((result.status for result in results), key=lambda status: status.exit_code)
    return status if status.exit_code or len({result.status for result in results}) == 1 else Status.OK


def print_many(status: Status, results: Sequence[Result], **more: object) -> None:
    error = next((result.error for result in results if result.status is status), None)
    usd = add_usd(*(result.usd for result in results))
    print_json({"status": status, "usd": usd, "runs": results, "error": error, **more})


@contextmanager
def exit_on_error(*, as_json: bool) -> Iterator[None]:
    try:
        yield
        return
    except Stop as error:
        stop = error
    except (KeyboardInterrupt, typer.Abort):
        stop = Stop(Status.INTERRUPTED, "Interrupted.")
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message())
            sys.exit(Status.INVALID.exit_code)
        command = getattr(getattr(error, "ctx", None), "command_path", "planexec")
        stop = Stop(Status.INVALID, error.format_message(), f"See `{command} --help`.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    except OSError as error:
        stop = Stop(Status.INVALID, f"{error.filename or 'A file'}: {error.strerror}.", "Mend that, and try again.")
    except Exception as error:
        stop = _crash(error)
    finish(Result.of(stop), as_json)


def _crash(error: Exception) -> Stop:
    import traceback

    from planexec.project import user_state_dir

    log = user_state_dir() / f"crash-{time.strftime('%Y%m%d-%H%M%S')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("".join(traceback.format_exception(error)))
    return Stop(Status.CRASHED, f"planexec crashed: {error!r}. The traceback is in {log}.", "Try `planexec doctor`.")
