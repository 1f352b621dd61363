"""The keys of the configuration. The flags, their help and the reference are all made from these."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

from msgspec import Meta, Struct
from msgspec.structs import replace

from planexec.names import bare, split_effort

Route = Literal["switch", "handoff", "stay"]
Via = Literal["auto", "switch", "handoff", "stay"]
Permissions = Literal["edits", "auto", "bypass"]
Requirement = Literal["verified", "passed"]
SandboxMode = bool | Literal["required"]
Dollars = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
Budget = Positive | Literal["none"]
Retries = Annotated[int, Meta(ge=0, le=20)]
Command = Annotated[str, Meta(pattern=r"\S")]
Name = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]

_ANTHROPICS_VARIABLES = ("ANTHROPIC_", "CLAUDE_", "PLANEXEC_API_KEY")


class Table(Struct, frozen=True, kw_only=True, rename="kebab"):
    """A TOML table. Its keys are the field names, with dashes for underscores."""


def _about(description: str, placeholder: str = "") -> Meta:
    """Describe a setting. `placeholder` stands for its value in the help of its flag."""
    return Meta(description=description, extra={"placeholder": placeholder})


class Preset(Table, frozen=True, kw_only=True):
    plan: Annotated[str, _about("The model that plans.", "MODEL")] = "opus"
    exec: Annotated[str, _about("The model that executes.", "MODEL")] = "sonnet"
    scout: Annotated[str | None, _about("The model of searching subagents; by default `exec`.", "MODEL")] = None
    via: Annotated[Via, _about("The route to the executor: auto, switch, handoff or stay.", "ROUTE")] = "auto"
    check: Annotated[bool, _about("Have a fresh session test the plan, even before a switch.")] = False
    keep_warm: Annotated[bool, _about("Keep the planner's prompt cache alive while it waits.")] = True
    patient: Annotated[bool, _about("Plan through the Message Batches API, at half price.")] = False
    batch_timeout: Annotated[Positive, _about("Seconds for one batch, before planning goes live.", "SECONDS")] = 1800
    verify: Annotated[tuple[Command, ...], _about("Commands that must pass after execution.", "COMMAND")] = ()
    evidence: Annotated[bool, _about("Try the checks without the change, and the old tests with it.")] = True
    require: Annotated[Requirement | None, _about("The least status to exit 0: verified or passed.", "STATUS")] = None
    retries: Annotated[Retries, _about("Further tries for each model after a failure.", "N")] = 2
    escalate: Annotated[tuple[str, ...], _about("Models to try, in order, when the executor fails.", "A,B")] = ()
    advisor: Annotated[str | None, _about("A model that the executor may consult.", "MODEL")] = None
    review: Annotated[str | None, _about("A model that reviews the diff.", "MODEL")] = None
    budget: Annotated[Budget | None, _about("USD in all; none lifts it. Default: 20 for each plan.", "USD")] = None
    permissions: Annotated[Permissions, _about("What runs unasked: edits, auto or bypass.", "MODE")] = "edits"
    allow: Annotated[tuple[str, ...], _about("Claude Code permission rules for the executor.", "RULE")] = ()
    sandbox: Annotated[SandboxMode, _about("Confine commands: true, false or required.", "MODE")] = True
    network: Annotated[bool, _about("Let confined commands reach the network.")] = False
    writable: Annotated[tuple[Name, ...], _about("Further paths that confined commands may write.", "PATH")] = ()
    pass_env: Annotated[tuple[Name, ...], _about("Secret variables to pass on to commands.", "NAME")] = ()
    setup: Annotated[Command | None, _about("A command that prepares a new worktree.", "COMMAND")] = None
    verify_timeout: Annotated[Positive, _about("Seconds for each verify or setup command.", "SECONDS")] = 600
    stall_timeout: Annotated[Positive, _about("Seconds of silence from the API before stopping.", "SECONDS")] = 600
    wait: Annotated[bool, _about("Wait for a rate or usage limit to end, then go on.")] = False
    wait_hours: Annotated[Positive, _about("The most that `wait` waits, in all.", "HOURS")] = 12


class ModelFacts(Table, frozen=True, kw_only=True):
    """What a user can tell us about a name that we cannot look up. Prices are USD per million tokens."""

    same_as: str | None = None
    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    window: Annotated[int, Meta(gt=0)] | None = None
    base_url: Annotated[str, Meta(pattern=r"\Ahttps?://[^\s/@]+(/\S*)?\Z")] | None = None
    key_env: Annotated[str, Meta(pattern=r"\A[A-Za-z_]\w*\Z")] | None = None

    def __post_init__(self) -> None:
        if (self.input is None) != (self.output is None):
            raise ValueError("A price needs both `input` and `output`")
        if self.key_env and not self.base_url:
            raise ValueError("`key-env` needs a `base-url`")
        if self.key_env and self.key_env.startswith(_ANTHROPICS_VARIABLES):
            raise ValueError(f"{self.key_env} is for Anthropic's key, which goes to no `base-url`")


class Endpoint(NamedTuple):
    """A server of a model's own, as opposed to the one that Claude Code is set up for."""

    base_url: str
    key_env: str | None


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

    preset: Annotated[str | None, _about("A preset; see `planexec presets`.", "NAME")] = None
    plans_dir: Annotated[str, _about("Where plans are saved.", "FOLDER")] = ".planexec/plans"
    templates: str | None = None
    models: dict[str, ModelFacts] = {}
    policy: Policy | None = None

    def with_executor(self, executor: str, *, keep_route: bool) -> Self:
        """Return the settings with another executor. Unless the route is named with it, that ends `via = "stay"`."""
        stays_no_more = self.via == "stay" and not keep_route
        return replace(self, exec=executor, via="auto" if stays_no_more else self.via)

    @property
    def stated_budget(self) -> float | None:
        """The dollars that the user has allowed, if they have named an amount."""
        return None if isinstance(self.budget, str) else self.budget

    def endpoint_of(self, model: str) -> Endpoint | None:
        """Return the server of a model, which is named as the user has named it."""
        name, _ = split_effort(model)
        facts = self.models.get(name) or self.models.get(bare(name))
        if facts and facts.base_url:
            return Endpoint(facts.base_url.rstrip("/"), facts.key_env)
        return None

    @property
    def key_variables(self) -> list[str]:
        return [facts.key_env for facts in self.models.values() if facts.key_env]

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


class Setting(NamedTuple):
    """A key that a flag, a variable or a keyword can set."""

    name: str
    description: str
    placeholder: str
    type: Any

    @property
    def key(self) -> str:
        return self.name.replace("_", "-")

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is tuple


def _settings() -> dict[str, Setting]:
    annotations = Preset.__annotations__ | Settings.__annotations__
    plain_types = get_type_hints(Settings)
    settings = {}
    for name in ("preset", *Preset.__struct_fields__, "plans_dir"):
        about = get_args(annotations[name])[-1]
        settings[name] = Setting(name, about.description, about.extra["placeholder"], plain_types[name])
    return settings


SETTINGS = _settings()
