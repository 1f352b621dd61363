"""A run's journal, and all that is folded from it. Nothing about a run is known but what has been added here."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from planexec import events
from planexec.config.credentials import Credentials
from planexec.errors import Invalid
from planexec.results import Finding, Level
from planexec.store.receipt.receipt import Receipt
from planexec.store.runs import RunFolder
from planexec.store.state.batches import Batches
from planexec.store.state.execution import Execution
from planexec.store.state.ledger import Ledger
from planexec.store.state.planning import Planning
from planexec.store.state.progress import Progress
from planexec.store.state.setup import Setup


class Journal:
    def __init__(self, folder: RunFolder) -> None:
        """Read the journal of a run that has started."""
        self.folder = folder
        stored = folder.events()
        started = next(stored, None)
        if not isinstance(started, events.Started):
            raise Invalid(f"Run {folder.id} stopped before it began.", "Start it again with `planexec run`.")

        self.setup = Setup(started, folder.relocate)
        self.planning = Planning()
        self.progress = Progress()
        self.execution = Execution()
        self.ledger = Ledger()
        self.batches = Batches()
        self.receipt = Receipt()
        self.listeners: list[Callable[[events.Event], None]] = []
        self.credentials = Credentials({})
        """These are taken out of every event that is added."""
        self._fold(started)
        for event in stored:
            self._fold(event)

    @property
    def spent_usd(self) -> float:
        """Return what the run has spent at known prices."""
        return self.receipt.phases.known_usd

    @property
    def is_unplanned_follow_up(self) -> bool:
        """Say whether the run's plan is just the user's own request."""
        return self.setup.started.parent is not None and self.setup.kind == "handoff"

    def add(self, event: events.Event) -> None:
        """Write an event down, and then act on it."""
        event = replace(event, run=self.folder.id)
        if self.credentials.appear_in(event):
            event = msgspec.convert(self.credentials.redact(msgspec.to_builtins(event)), type(event))
        self.folder.append(event)
        self._fold(event)
        for listener in self.listeners:
            listener(event)

    def note(self, code: str, message: str, level: Level = "warning") -> None:
        """Put a remark on the receipt, once."""
        finding = Finding(level, code, None, message)
        if finding not in self.receipt.result.findings:
            self.add(events.Noted(finding))

    def withdraw_notes(self, code: str) -> None:
        """Take remarks off the receipt, when their cause is about to be looked at again."""
        if any(finding.code == code for finding in self.receipt.result.findings):
            self.add(events.NoteWithdrawn(code))

    def _fold(self, event: events.Event) -> None:
        for state in (
            self.setup,
            self.planning,
            self.progress,
            self.execution,
            self.ledger,
            self.batches,
            self.receipt,
        ):
            state.apply(event)
