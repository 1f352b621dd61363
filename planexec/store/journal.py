"""Writes a run's events down, and tells whoever is listening."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from planexec import events
from planexec.config.credentials import Credentials
from planexec.results import Finding, Level
from planexec.store.runs import RunFolder
from planexec.store.state import RunState

_HOLD_COMMANDS = (events.Configured, events.ChecksListed, events.Approved, events.Checked)
"""Their commands must run as they are written in the settings or the plan. A check's output is redacted already."""
_HOLD_PATHS = (events.Edited, events.Restoring, events.TreePassed, events.Continued, events.PlanSaved)
"""A file must be found again, even if its name is like a secret."""


class Journal(RunState):
    """A run's state that can be added to. Whoever adds holds the run's lock."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self.listeners: list[Callable[[events.Event], None]] = []
        self.credentials = Credentials({})
        """These are taken out of the events that are added."""

    def add(self, event: events.Event) -> None:
        """Write an event down, and then act on it."""
        event = replace(event, run=self.folder.id)
        if not isinstance(event, _HOLD_COMMANDS + _HOLD_PATHS):
            event = self._redacted(event)
        self.folder.append(event)
        self._fold(event)
        for listener in self.listeners:
            listener(event)

    def _redacted(self, event: events.Event) -> events.Event:
        fields = msgspec.to_builtins(event)
        if not self.credentials.appear_in(fields):
            return event
        return msgspec.convert(self.credentials.redact(fields), type(event))

    def note(self, code: str, message: str, level: Level = "warning") -> None:
        """Put a remark on the receipt, once."""
        finding = Finding(level, code, None, message)
        if finding not in self.result.findings:
            self.add(events.Noted(finding))

    def withdraw_notes(self, code: str) -> None:
        """Take remarks off the receipt, when their cause is about to be looked at again."""
        if any(finding.code == code for finding in self.result.findings):
            self.add(events.NoteWithdrawn(code))
