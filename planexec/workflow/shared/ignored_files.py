"""The user's files of which a run keeps no copy, and which its commands must therefore be kept from."""

import threading

from planexec.paths import Kind, is_within, kind_of
from planexec.sandbox import ignored
from planexec.store.state.run_state import RunState
from planexec.store.workspace.workspace import Workspace


class IgnoredFiles:
    """Its methods block, and go by the last scan of the tree."""

    def __init__(self, state: RunState, workspace: Workspace) -> None:
        self._state = state
        self._workspace = workspace
        self._lock = threading.RLock()
        self._kinds: dict[str, Kind] = {}
        self._guarded_from: dict[str, Kind] = {}
        self._guards = ignored.Guards()

    def at_risk(self) -> dict[str, Kind]:
        """Return the paths whose loss could not be undone, bar what tools rebuild and what the run has made."""
        ledger = self._state.ledger
        made_meanwhile = ledger.unsaved | ledger.check_artifacts
        at_risk: dict[str, Kind] = {}
        with self._lock:
            for path in self._workspace.tracker.unsaved_paths() - ledger.created:
                if path not in self._kinds:
                    self._kinds[path] = kind_of(self._workspace.project.root, path)
                kind = self._kinds[path]
                # A secret that came during a command is likelier to be the user's than the command's.
                if kind is Kind.SECRET or (kind is not Kind.REBUILT and not is_within(path, made_meanwhile)):
                    at_risk[path] = kind
        return at_risk

    def guards(self) -> ignored.Guards:
        """Return what a confined command may not write, and the caches in that which it may."""
        with self._lock:
            at_risk = self.at_risk()
            if at_risk != self._guarded_from:
                self._guarded_from = at_risk
                network = self._state.setup.settings.network
                self._guards = ignored.choose_guards(self._workspace.project.root, at_risk, has_network=network)
            return self._guards
