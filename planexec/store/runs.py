"""A folder for each run: its journal, a copy of its plan, its snapshots."""

import functools
import operator
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from planexec import events as e
from planexec.config.load import project_at
from planexec.errors import Invalid
from planexec.project import Project
from planexec.results import Result
from planexec.spelling import slug
from planexec.store import lines
from planexec.store.record import Record


@functools.cache
def _decoder() -> msgspec.json.Decoder[e.Event]:
    return msgspec.json.Decoder(functools.reduce(operator.or_, e.Event.__subclasses__()))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.journal = path / "journal.jsonl"

    @property
    def plan(self) -> Path:
        return self.path / "plan.md"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def last_active(self) -> Path:
        """Touched as each process of the run ends, which they do even when planexec is killed."""
        return self.path / "last-active"

    def append(self, event: e.Event) -> None:
        lines.append(self.journal, event)

    def events(self) -> Iterator[e.Event]:
        return lines.read(self.journal, _decoder())

    def record(self) -> Record:
        events = self.events()
        started = next(events, None)
        if not isinstance(started, e.Started):
            raise Invalid(f"Run {self.id} stopped before it began.", "Start it again with `planexec run`.")
        if started.format > e.FORMAT:
            raise Invalid(f"Run {self.id} is in journal format {started.format}.", "Upgrade planexec to open it.")
        record = Record(started)
        for event in events:
            record.apply(event)
        return record

    def result(self) -> Result:
        """A run that ended has its receipt on its last line, which spares lists of runs the rest."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError):
            if isinstance(last := _decoder().decode(lines.last_line(self.journal)), e.Ended):
                return last.result
        return self.record().result

    def is_running(self) -> bool:
        from planexec.store.locks import holder

        return holder(self.path) is not None


class Runs:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._folder = project.state / "runs"

    @classmethod
    def near(cls, folder: Path) -> "Runs":
        return cls(project_at(folder))

    def create(self, title: str) -> RunFolder:
        # Journals hold the user's source and prompts.
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{slug(title, 'run')}"
        for number in count(1):
            with suppress(FileExistsError):
                (path := self._folder / (stem if number == 1 else f"{stem}-{number}")).mkdir()
                break
        return RunFolder(path)

    def ids(self) -> list[str]:
        """Newest first."""
        return sorted(os.listdir(self._folder), reverse=True) if self._folder.is_dir() else []

    def results(self) -> Iterator[tuple[RunFolder, Result]]:
        for name in self.ids():
            folder = RunFolder(self._folder / name)
            with suppress(Invalid):
                yield folder, folder.result()

    def find(self, name: str | None) -> RunFolder:
        """The run with this id, or with this in its id; by default the latest."""
        ids = self.ids()
        if name is None and ids:
            # Ids tell the time to the second, and two runs may share one.
            latest = [RunFolder(self._folder / run) for run in ids if run[:15] == ids[0][:15]]
            return max(latest, key=lambda folder: next((event.at for event in folder.events()), 0))
        matches = [name] if name in ids else [run for run in ids if name and name in run]
        if len(matches) == 1:
            return RunFolder(self._folder / matches[0])
        if not ids:
            raise Invalid("There are no runs in this project yet.", 'Start one with `planexec run "<task>"`.')
        raise Invalid(f"{len(matches) or 'No'} runs match {name!r}.", "List them with `planexec runs`.")
