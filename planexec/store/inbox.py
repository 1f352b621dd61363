"""Orders to a run that is going. Each is a file in the run's folder, which the run removes as it takes it."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from planexec.errors import Invalid
from planexec.files import replace_bytes, replace_surrogates
from planexec.store.locks import holder
from planexec.store.runs import RunFolder, Runs

POLL_SECONDS = 0.05
_LONGEST_TEXT = 500_000


class Order(msgspec.Struct, frozen=True):
    kind: Literal["tell", "pause", "stop"]
    text: str = ""


def post(folder: RunFolder, order: Order) -> Path:
    file = folder.inbox / f"{time.time_ns()}-{os.getpid()}.json"
    replace_bytes(file, msgspec.json.encode(order))
    return file


def take(folder: RunFolder) -> Iterator[Order]:
    """Yield the orders that are waiting. Each is removed once the caller has acted on it."""
    for file in sorted(folder.inbox.glob("*.json")):
        with suppress(FileNotFoundError):  # its sender has given up
            yield msgspec.json.decode(file.read_bytes(), type=Order)
            file.unlink()


def find_going(runs: Runs, name: str | None) -> RunFolder:
    """Return the run with this name or, by default, the only one that is going. A chain counts as one."""
    if name is not None:
        return runs.find(name)
    going = [folder for folder in map(runs.open, runs.ids()) if folder.is_running()]
    names = {folder.chain() or folder.id for folder in going}
    if len(names) > 1:
        raise Invalid(f"{len(names)} runs are going.", "Name one; `planexec runs` lists them.")
    return runs.find(names.pop() if names else None)


def tell(folder: RunFolder, text: str) -> None:
    """Return once the run has the user's words, or raise Invalid."""
    if not text.strip() or len(text) > _LONGEST_TEXT:
        raise Invalid("The message is empty, or longer than 500,000 characters.", 'Use `planexec tell "<message>"`.')
    if not _deliver(folder, Order("tell", replace_surrogates(text))):
        advice = f'Use `planexec resume {folder.id} --answer "..."` if it has stopped, or else `planexec follow "..."`.'
        raise Invalid(f"Run {folder.id} is not going, so it was not told.", advice)


def stop(folder: RunFolder, runs: Runs) -> list[str]:
    """Stop the command that has this run, as Ctrl-C does. Return the names of its runs, once they have stopped."""
    process = holder(folder.path)
    its_runs = [run for run in map(runs.open, runs.ids()) if process and holder(run.path) == process]
    if not _deliver(folder, Order("stop")):
        raise Invalid(f"Run {folder.id} is not going.", "`planexec runs` lists the runs.")
    while any(run.is_running() for run in its_runs):
        time.sleep(POLL_SECONDS)
    return sorted({run.chain() or run.id for run in its_runs})


def _deliver(folder: RunFolder, order: Order) -> bool:
    """Say whether the run took the order before it ended."""
    if not folder.is_running():
        return False
    file = post(folder, order)
    try:
        while file.exists() and folder.is_running():
            time.sleep(POLL_SECONDS)
        return not file.exists()
    finally:
        file.unlink(missing_ok=True)
