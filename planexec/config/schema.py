"""The keys of the configuration. Their descriptions are the source of the flags' help and of the reference."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

Route = Literal["switch", "handoff", "stay"]
Via = Literal["auto", "switch", "handoff", "stay"]
Permissions = Literal["edits", "auto", "bypass"]
Requirement = Literal["verified", "passed"]
SandboxMode = bool | Literal["required"]
Dollars = Annotated[float, Meta(ge=0)]
Command = Annotated[str, Meta(pattern=r"\S")]
Name = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]


class Table(Struct, frozen=True, kw_only=True, rename="kebab"):
    """A TOML table. Its keys are the field names, with dashes for underscores."""


class Preset(Table, frozen=True, kw_only=True):
    plan: Annotated[str, Meta(description="The model that plans.")] = "opus"
    exec: Annotated[str, Meta(description="The model that executes.")] = "sonnet"
    scout: Annotated[str | None, Meta(description="The model of searching subagents; by default `exec`.")] = None
    via: Annotated[Via, Meta(description="The route to the executor: auto, switch, handoff or stay.")] = "auto"
    check: Annotated[bool, Meta(description="Have a fresh session test the plan, even before a switch.")] = False
    keep_warm: Annotated[bool, Meta(description="Keep the planner's prompt cache alive while it waits.")] = True
    patient: Annotated[bool, Meta(description="Plan through the Message Batches API, at half price.")] = False
    batch_timeout: Annotated[float, Meta(gt=0, description="Seconds for one batch, before planning goes live.")] = 1800
    verify: Annotated[tuple[Command, ...], Meta(description="Commands that must pass after execution.")] = ()
    evidence: Annotated[bool, Meta(description="Try the checks without the change, and the old tests with it.")] = True
    require: Annotated[Requirement | None, Meta(description="The least status to exit 0: verified or passed.")] = None
    retries: Annotated[int, Meta(ge=0, le=20, description="Further tries for each model after a failure.")] = 2
    escalate: Annotated[tuple[str, ...], Meta(description="Models to try, in order, when the executor fails.")] = ()
    advisor: Annotated[str | None, Meta(description="A model that the executor may consult.")] = None
    review: Annotated[str | None, Meta(description="A model that reviews the diff.")] = None
    budget: Annotated[Annotated[float, Meta(gt=0)] | None, Meta(description="USD for the whole run.")] = None
    permissions: Annotated[Permissions, Meta(description="What runs unasked: edits, auto or bypass.")] = "edits"
    allow: Annotated[tuple[str, ...], Meta(description="Claude Code permission rules for the executor.")] = ()
    sandbox: Annotated[SandboxMode, Meta(description="Confine commands: true, false or required.")] = True
    network: Annotated[bool, Meta(description="Let confined commands reach the network.")] = False
    writable: Annotated[tuple[Name, ...], Meta(description="Further paths that confined commands may write.")] = ()
    pass_env: Annotated[tuple[Name, ...], Meta(description="Secret variables to pass on to commands.")] = ()
    setup: Annotated[Command | None, Meta(description="A command that prepares a new worktree.")] = None
    verify_timeout: Annotated[float, Meta(gt=0, description="Seconds for each verify or setup command.")] = 600
    stall_timeout: Annotated[float, Meta(gt=0, description="Seconds of silence from the API before stopping.")] = 600
    wait: Annotated[bool, Meta(description="Wait for a rate or usage limit to end, then go on.")] = False
    wait_hours: Annotated[float, Meta(gt=0, description="The most that `wait` waits, in all.")] = 12


class ModelFacts(Table, frozen=True, kw_only=True):
    """What a user can tell us about a name that we cannot look up. Prices are USD per million tokens."""

    same_as: str | None = None
    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    window: Annotated[int, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if (self.input is None) != (self.output is None):
            raise ValueError("A price needs both `input` and `output`")


class Waiver(Table, frozen=True, kw_only=True):
    """An exception to the policy for one model, through the day `until`."""

    model: str
    reason: str
    until: date
    approved_by: str


class Policy(Table, frozen=True, kw_only=True):
    models: tuple[str, ...] | None = None
    pairs: tuple[tuple[str, str], ...] | None = None
    max_switch_usd: Dollars | None = None
    monthly_usd: dict[str, Dollars] = {}
    route_by_text: bool = False
    guidance: dict[str, str] = {}
    exceptions: tuple[Waiver, ...] = ()


class Settings(Preset, frozen=True, kw_only=True):
    """One frozen object goes down to every phase, and into the journal."""

    preset: str | None = None
    plans_dir: str = ".planexec/plans"
    templates: str | None = None
    models: dict[str, ModelFacts] = {}
    policy: Policy | None = None

    def with_executor(self, executor: str, *, keep_route: bool) -> Self:
        """Return the settings with another executor. Unless the route is named with it, that ends `via = "stay"`."""
        stays_no_more = self.via == "stay" and not keep_route
        return replace(self, exec=executor, via="auto" if stays_no_more else self.via)

    def plans_folder(self, workdir: Path) -> Path:
        return workdir / Path(self.plans_dir).expanduser()

    def templates_folder(self, workdir: Path) -> Path | None:
        if not self.templates:
            return None
        return workdir / self.templates

    @property
    def model_aliases(self) -> dict[str, str]:
        """The model that each opaque name stands for, where the user has said."""
        return {name: facts.same_as for name, facts in self.models.items() if facts.same_as}


class File(Settings, frozen=True, kw_only=True):
    """All that a configuration file may hold."""

    presets: dict[str, Preset] = {}
    notify: Command | None = None
