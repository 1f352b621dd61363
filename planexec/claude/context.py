"""What a session is told about its job, the tools that planexec gives it, and what it may ask of the run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct

from planexec.claude.outage import Reachability
from planexec.config.schema import Settings
from planexec.cost.prices import Prices
from planexec.errors import Stop
from planexec.events import Event
from planexec.policy.identity import Proof
from planexec.project import Project
from planexec.prompts import Templates
from planexec.results import Model, Models
from planexec.sandbox.confinement import Confinement
from planexec.sandbox.sandbox import Sandbox
from planexec.store.runs import RunFolder
from planexec.user import User

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay


Arguments = dict[str, Any]

Schema = dict[str, Any]


class Tool(Struct, frozen=True):
    """A tool of planexec's own."""

    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[Arguments], Awaitable[str]] | None = None
    """Without it, `Session.send` returns the call, and the next `send` answers it."""
    ends_turn: bool = False
    """It is how a read-only session hands in its result. The other tools are for sessions that may write."""


class WriteAccess(Protocol):
    """The working tree, as a session that may change it is allowed to."""

    @property
    def checks(self) -> Sequence[str]:
        """Return the commands that may run unasked and unconfined."""

    @property
    def granted_rules(self) -> Sequence[str]:
        """Return the allow rules that the user has given during the run."""

    async def confinement(self) -> Confinement:
        """Return what a confined command may touch, as the tree stood at the last scan."""

    def redirect(self, command: str) -> str:
        """Return the command as it has to be run in this tree."""

    def is_off_limits(self, path: Path) -> bool:
        """Say whether a file must not be written, whoever would allow it."""

    async def is_required(self, path: Path) -> bool:
        """Say whether the plan says outright that a file is to change."""

    async def at_risk_from_write(self, path: Path) -> str | None:
        """Return what writing a file would destroy for good, if anything."""

    async def at_risk_from_shell(self, command: str, cwd: Path) -> str | None:
        """Return what a command would destroy for good, if anything."""

    async def begin_call(self, call: str, path: Path | None) -> None:
        """Note that a tool call is about to write `path` or, without one, may write anywhere."""

    async def end_call(self, call: str) -> None:
        """Record what the call has changed."""

    async def begin_background(self) -> None:
        """Note that a command, which is about to end, leaves something running that may write anywhere."""

    async def end_background(self) -> None:
        """Record what has changed while that ran."""


class Budget(Protocol):
    async def clear_to_spend(self, model: Model) -> Stop | None:
        """Wait out a shared rate limit, and return a reason to stop if a budget is used up."""

    def left(self) -> float | None:
        """Return the dollars that may still be spent, if there is a limit."""

    def hold_back(self, seconds: float) -> None:
        """Keep every run of this command from making a request for a while."""


class SessionRole(Struct, frozen=True):
    """What a session is doing now. A switch or a passed cold read gives the same session a new role."""

    phase: str
    model: Model
    write_access: WriteAccess | None = None
    on_plan: Callable[[str, Path | None], Awaitable[None]] | None = None
    """Takes a plan that is handed in, and Claude Code's own file of it."""
    should_pause: Callable[[int], bool] | None = None
    """Asked before each request, with the size of the context."""
    may_use_tools: bool = True
    is_in_plan_mode: bool = False

    @property
    def is_read_only(self) -> bool:
        return self.write_access is None

    @property
    def is_planner(self) -> bool:
        return self.on_plan is not None


class SessionTools(Struct, frozen=True):
    """Fixed for the life of a session, because any change would throw its cache away."""

    built_in: Sequence[str]
    own: Sequence[Tool] = ()
    plan_instructions: str | None = None
    """Set for a session that starts in plan mode."""


class Extras(NamedTuple):
    """What the user has added to Claude Code. Each needs tokens in every request, which others are spared."""

    skills: tuple[str, ...] = ()
    mcp_servers: bool = False
    memories: bool = False
    notebooks: bool = False
    hooks_after_tools: bool = False
    calls_wrapper: bool | None = None
    """Whether shell commands go through planexec's wrapper; None if that could not be tried."""


class SessionContext(Struct, frozen=True, kw_only=True):
    """The run, as it stood when a session opened."""

    project: Project
    settings: Settings
    models: Models
    extras: Extras
    reachability: Reachability
    user: User
    prices: Prices
    proof: Proof
    templates: Templates
    budget: Budget
    sandbox: Sandbox
    emit: Callable[[Event], None]
    folder: RunFolder
    users_words: Sequence[str]
    """All that the user has said to the run. It grows as they say more."""
    environment: Mapping[str, str] = {}
    """Variables for the session's commands."""
    plan_file: Path | None = None
    """The plan that was handed off, beside which the model may read."""
    relay: "Relay | None" = None
    """Set under `--patient`. A planner's session then sends its requests through it."""


def object_of(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}
