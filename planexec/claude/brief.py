"""What a session is told about its job, and what it may ask of the run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from planexec.claude.survey import Extras
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.errors import Stop
from planexec.events import Event
from planexec.policy.proof import Proof
from planexec.policy.protection import Protection
from planexec.project import Project
from planexec.results import Cast, Model
from planexec.store.runs import RunFolder
from planexec.user import User


@dataclass(frozen=True)
class Tool:
    """A tool of our own."""

    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[dict[str, Any]], Awaitable[str]]
    ends_turn: bool = False


@dataclass(frozen=True)
class Duty:
    """What a session is doing now. A switch or a passed cold read gives the same session a new duty."""

    phase: str
    model: Model
    protection: Protection | None = None
    """Only a duty with a snapshot behind it may write."""
    checks: Sequence[str] = ()
    on_plan: Callable[[str], None] | None = None
    on_text: Callable[[str], None] = lambda _: None
    on_edit: Callable[[str], None] = lambda _: None
    should_pause: Callable[[int], bool] = lambda _: False
    """Asked before each request, with the size of the context."""

    @property
    def locked(self) -> bool:
        return self.protection is None


@dataclass(frozen=True)
class Equipment:
    """Fixed for the life of a session, because any change would throw its cache away."""

    built_in: Sequence[str]
    own: Sequence[Tool] = field(default_factory=tuple)
    plan_instructions: str | None = None
    """Set for a session that starts in plan mode."""


class Host(Protocol):
    """The run, as its sessions see it."""

    folder: RunFolder
    user: User
    prices: Prices
    proof: Proof

    @property
    def extras(self) -> Extras: ...

    @property
    def project(self) -> Project: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def cast(self) -> Cast: ...

    def emit(self, event: Event) -> None: ...

    def say(self, template: str, /, **values: object) -> str: ...

    async def clear_to_spend(self, model: Model) -> Stop | None:
        """Called before every request: waits out a shared rate limit, and says if a budget is used up."""

    def budget_left(self) -> float | None: ...

    def hold_back(self, seconds: float) -> None: ...
