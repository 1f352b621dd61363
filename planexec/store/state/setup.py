"""What a run is, where it works, and with which settings and models."""

from collections.abc import Callable
from pathlib import Path

from planexec import events
from planexec.errors import Status
from planexec.project import Project
from planexec.results import Models


class Setup:
    def __init__(self, started: events.Started, relocate: Callable[[str], Path]) -> None:
        """`relocate` says where a path in the journal is now, since the project may have been moved."""
        self.started = started
        self.relocate = relocate
        self.kind = started.kind
        self.settings = started.settings
        self.preapproved = started.approved
        self.has_planner = started.kind in ("run", "plan") or started.planner_named
        self.origin = Project(relocate(started.workdir))
        """The user's own tree."""
        self.project = self.origin
        """Where the work is done: the user's own tree, or a worktree."""
        self.worktree: events.WorktreeMade | None = None
        self.copied_in: set[str] = set()
        """The user's uncommitted and ignored files of which the worktree has a copy."""
        self.base: events.ChainBased | None = None
        self.inherited: events.Inherited | None = None
        self.committed_tree: str | None = None
        self.served_as: dict[str, str] = {}
        """The first model that answered to each name."""
        self.has_sandbox = False
        self.verify_needs_outside: bool | None = None
        """Whether the user's checks pass only outside the sandbox, once that is known."""
        self.granted_rules: list[str] = []
        self.ended: Status | None = None
        self._models: Models | None = None

    @property
    def models(self) -> Models:
        assert self._models, "preflight comes first"
        return self._models

    @property
    def executes(self) -> bool:
        return self.kind in ("run", "handoff")

    @property
    def is_unplanned_follow_up(self) -> bool:
        """Say whether the run's plan is just the user's own request."""
        return self.started.parent is not None and self.kind == "handoff"

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Resumed():
                self.preapproved = self.preapproved or event.approved
                self.ended = None
            case events.Configured():
                self.settings = event.settings
                self.has_planner = self.has_planner or "plan" in event.given
            case events.Ready():
                self._models = event.cast
            case events.SandboxChosen():
                self.has_sandbox = event.mechanism is not None
                self.verify_needs_outside = None
            case events.SandboxCompared():
                self.verify_needs_outside = event.verify_needs_outside
            case events.RulesGranted():
                self.granted_rules += event.rules
            case events.WorktreeMade():
                self.worktree = event
                self.project = Project(self.relocate(event.workdir))
                self.copied_in.update(event.carried)
            case events.CopiedIn():
                self.copied_in.update(event.paths)
            case events.ChainBased():
                self.base = event
            case events.Inherited():
                self.inherited = event
                self.copied_in.update(event.paths)
            case events.TreeCommitted():
                self.committed_tree = event.tree
            case events.Spent() if event.requests:
                self.served_as.setdefault(event.named, event.model)
            case events.Ended():
                self.ended = event.result.status
                if self.ended is Status.PLANNED:
                    self.kind = "run"  # so that `resume` goes on to execute it
