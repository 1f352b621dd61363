"""A folder for each run: its journal, a copy of its plan, and its copies of files."""

import functools
import operator
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from planexec import events
from planexec.config.load import project_at
from planexec.errors import Invalid
from planexec.project import Project
from planexec.results import Result
from planexec.spelling import slug
from planexec.store import lines, old_journals

_TIME_IN_AN_ID = "%Y%m%d-%H%M%S"
_TIME_LENGTH = len("20270101-093000")
_SHARED_COPIES = "copies"
_GUARD_SECONDS = 3
"""How long the guard may need to end a killed run's processes."""


@functools.cache
def _decoder() -> msgspec.json.Decoder[events.Event]:
    any_event = functools.reduce(operator.or_, events.Event.__subclasses__())
    return msgspec.json.Decoder(any_event)


class RunFolder:
    def __init__(self, path: Path, relocate: Callable[[str], Path] = Path) -> None:
        """`relocate` says where a path in the journal is now, since the project may have been moved."""
        self.path = path
        self.id = path.name
        self.relocate = relocate
        self.journal = path / "journal.jsonl"

    @property
    def name(self) -> str:
        """The id without its time."""
        return self.id[_TIME_LENGTH + 1 :]

    @property
    def plan(self) -> Path:
        return self.path / "plan.md"

    @property
    def inbox(self) -> Path:
        return self.path / "inbox"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def shared_copies(self) -> Path:
        """The folder through which the project's runs share their copies of large files."""
        return self.path.parent.parent / _SHARED_COPIES

    @property
    def earlier_output(self) -> Path:
        return self.path / "earlier-output"

    @property
    def discarded(self) -> Path:
        return self.path / "discarded"

    @property
    def calls_in_flight(self) -> Path:
        return self.path / "calls-in-flight.json"

    @property
    def last_active(self) -> Path:
        """Touched as each process of the run ends, which they do even when planexec is killed."""
        return self.path / "last-active"

    def wait_for_processes(self, running_at: float) -> float:
        """Wait for the guard to end what a killed run had running at some time, and return when that ended."""
        deadline = time.time() + _GUARD_SECONDS
        while self._last_active_at() < running_at and time.time() < deadline:
            time.sleep(0.05)
        return max(running_at, self._last_active_at())

    def _last_active_at(self) -> float:
        return self.last_active.stat().st_mtime if self.last_active.exists() else 0.0

    def append(self, event: events.Event) -> None:
        lines.append(self.journal, event)

    def stored_events(self) -> Iterator[events.Event]:
        """Yield the events as they were written, in whichever format."""
        for event in lines.read(self.journal, _decoder()):
            if isinstance(event, events.Started) and event.format > events.FORMAT:
                raise Invalid(f"Run {self.id} is in journal format {event.format}.", "Upgrade planexec to open it.")
            yield event

    def events(self) -> Iterator[events.Event]:
        """Yield the events in today's format."""
        return old_journals.upgrade(self.stored_events())

    def result(self) -> Result:
        """Return the receipt. A run that ended has it on its last line, which spares lists of runs the rest."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError):
            return msgspec.json.decode(lines.last_line(self.journal), type=events.Ended).result

        from planexec.store.state import RunState

        return RunState(self).result

    def started_at(self) -> float:
        first = next(self.stored_events(), None)
        return first.at if first else 0.0

    def format(self) -> int:
        first = next(self.stored_events(), None)
        return first.format if isinstance(first, events.Started) else events.FORMAT

    def chain(self) -> str | None:
        first = next(self.stored_events(), None)
        return first.chain if isinstance(first, events.Started) else None

    def is_running(self) -> bool:
        from planexec.store.locks import holder

        return holder(self.path) is not None


class Runs:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.shared_copies = project.state / _SHARED_COPIES
        self._folder = project.state / "runs"

    @classmethod
    def near(cls, folder: Path) -> "Runs":
        return cls(project_at(folder))

    def create(self, title: str, *, may_write_tree: bool = False) -> RunFolder:
        """Make the folder of a new run, named for the time and `title`."""
        self.project.create_state(may_write_tree=may_write_tree)
        self._folder.mkdir(exist_ok=True, mode=0o700)  # journals hold the user's source and prompts
        stem = f"{time.strftime(_TIME_IN_AN_ID)}-{slug(title, 'run')}"
        for number in count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            with suppress(FileExistsError):
                (self._folder / name).mkdir()
                break
        return self.open(name)

    def ids(self) -> list[str]:
        """Return the ids, newest first."""
        if not self._folder.is_dir():
            return []
        return sorted(os.listdir(self._folder), reverse=True)

    def results(self) -> Iterator[tuple[RunFolder, Result]]:
        """Yield each run that can be read with its receipt, newest first."""
        for name in self.ids():
            folder = self.open(name)
            with suppress(Invalid):
                yield folder, folder.result()

    def find(self, name: str | None) -> RunFolder:
        """Return the run with this id, or with this in its id; by default the latest."""
        ids = self.ids()
        if not ids:
            raise Invalid("There are no runs in this project yet.", 'Start one with `planexec run "<task>"`.')
        if name is None:
            # Ids tell the time to the second, and two runs may share one.
            latest = [self.open(run) for run in ids if run[:_TIME_LENGTH] == ids[0][:_TIME_LENGTH]]
            return max(latest, key=RunFolder.started_at)
        if name in ids:
            return self.open(name)
        matches = [run for run in ids if name and name in run]
        if len(matches) != 1:
            raise Invalid(f"{len(matches) or 'No'} runs match {name!r}.", "List them with `planexec runs`.")
        return self.open(matches[0])

    def open(self, name: str) -> RunFolder:
        return RunFolder(self._folder / name, self.project.relocate)
