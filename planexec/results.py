"""The plain data that runs produce: in the journal, in `--json` and in the Python API."""

from typing import Literal, Self

from msgspec import Struct, field

from planexec.config.schema import Route
from planexec.errors import Status, Stop

Level = Literal["error", "warning", "info"]
Speaker = Literal["main", "subagent", "side", "keep-warm"]
"""`side` is Claude Code's own requests: page summaries, prompt hooks, compaction. `keep-warm` renews a cache."""

JudgeRole = Literal["planner", "reviewer", "executor"]

UNCLAIMED = "changed while a command ran, perhaps by you"
SUBSCRIPTION = "subscription"


class Model(Struct, frozen=True):
    name: str
    """As the user wrote it, less the effort."""
    id: str
    effort: str | None = None

    def __str__(self) -> str:
        return f"{self.id}:{self.effort}" if self.effort else self.id


class Models(Struct, frozen=True, kw_only=True):
    """Every model that a run may use."""

    planner: Model | None
    executor: Model
    scout: Model
    ladder: tuple[Model, ...] = ()
    advisor: Model | None = None
    reviewer: Model | None = None

    @property
    def roles(self) -> list[tuple[str, Model]]:
        """Return each model that is in use, with the setting that names it."""
        named = [("plan", self.planner), ("exec", self.executor), ("scout", self.scout)]
        named += [("escalate", model) for model in self.ladder]
        named += [("advisor", self.advisor), ("review", self.reviewer)]
        return [(role, model) for role, model in named if model]

    def executor_at(self, escalation_level: int) -> Model:
        """Return the executor for level 0, the first model of `escalate` for level 1, and so on."""
        return (self.executor, *self.ladder)[escalation_level]


class Finding(Struct, frozen=True):
    level: Level
    code: str
    line: int | None
    message: str


class Question(Struct, frozen=True):
    step: str
    question: str
    options: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    """What each of the options means, in the same order."""


class Tokens(Struct, frozen=True):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: Self) -> "Tokens":
        return Tokens(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
        )

    def __sub__(self, other: Self) -> "Tokens":
        """Return what is left over, never below zero."""
        return Tokens(
            input=max(0, self.input - other.input),
            output=max(0, self.output - other.output),
            cache_read=max(0, self.cache_read - other.cache_read),
            cache_write=max(0, self.cache_write - other.cache_write),
        )


def describe_sandbox(mechanism: str | None, note: str) -> str:
    if mechanism:
        return f"{mechanism} ({note})"
    return f"off, because {note}"


def add_usd(*amounts: float | None) -> float | None:
    """Add amounts up. An unknown price makes the total unknown: it is never counted as nothing."""
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


class Usage(Struct):
    """One line of a receipt."""

    model: str
    speaker: Speaker
    requests: int = 0
    tokens: Tokens = Tokens()
    recached: int = 0
    usd: float | None = 0.0


class Phase(Struct):
    phase: str
    models: list[str] = []
    usd: float | None = 0.0
    seconds: float = 0.0
    usage: list[Usage] = []


class Estimate(Struct, frozen=True):
    route: Route
    one_off_usd: float | None
    total_usd: float | None
    pays_back_after: int | None
    """Requests after which this route has cost less than staying; None if it never does."""
    fits: bool


class Quote(Struct, frozen=True):
    context_tokens: int
    cache_warm: bool
    requests: int
    estimates: tuple[Estimate, ...]
    route: Route
    reason: str

    def of(self, route: Route) -> Estimate:
        return next(estimate for estimate in self.estimates if estimate.route == route)


class Check(Struct, frozen=True):
    command: str
    exit_code: int | None
    """None when the time limit ended it."""
    output: str
    seconds: float
    preexisting: bool = False
    confined: bool = False
    could_not_run: str | None = None
    """Why its failure says nothing about the work."""
    ran_no_tests: bool = False
    """It exited 0, but its runner found no test or skipped them all."""
    flaky: bool = False
    """It has failed and then passed on one tree."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.ran_no_tests


class Doubt(Struct, frozen=True):
    """A reason why a run is `passed` and not `verified`."""

    reason: str
    message: str


class Ruling(Struct, frozen=True):
    """A judge's word on the changes to tests without which the new code fails."""

    paths: tuple[str, ...]
    model: str
    role: JudgeRole
    accepted: bool
    reason: str


class Obstacle(Struct, frozen=True):
    """Something that the sandbox kept a command from doing."""

    command: str
    what: str
    """As in `writing ~/notes.txt`."""
    key: Literal["network", "writable", "allow"] | None
    """The setting that would admit it."""
    values: tuple[str, ...] = ()
    """What to add to that setting, if it is a list."""
    is_certain: bool = True


class Coverage(Struct, frozen=True):
    """The diff, held against the plan."""

    changed: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """What changed during commands where git does not look, and the plan does not list."""
    untouched: tuple[str, ...] = ()
    unplanned: tuple[str, ...] = ()
    unclaimed: tuple[str, ...] = ()


class AttemptSummary(Struct):
    """One try of one model."""

    model: str
    problems: tuple[str, ...] = ()
    by_reviewer: bool = False
    step: int | None = None
    """None for a try at mending the plan as a whole."""
    checkpoints: tuple[int, int] | None = None
    """Its diff is what changed between these."""
    discarded: bool = False
    copies: str | None = None
    """The folder that holds the files of a discarded try."""


class StepResult(Struct):
    """One step that the run was to do."""

    number: int
    title: str
    status: Literal["open", "done", "not_needed", "for_person", "blocked", "failed"] = "open"
    model: str | None = None
    """The last that tried it."""
    tries: int = 0
    usd: float | None = 0.0
    note: str = ""
    checkpoints: tuple[int, int] | None = None


class Result(Struct, kw_only=True):
    """How a run ended, and its receipt."""

    run: str | None = None
    status: Status
    via: Route | None = None
    plan: str | None = None
    usd: float | None = 0.0
    phases: list[Phase] = []
    changed: list[str] = []
    findings: list[Finding] = []
    questions: list[Question] = []
    error: str | None = None

    task: str = ""
    summary: str = ""
    """The model's last words, which prove nothing."""
    planner: str | None = None
    executor: str | None = None
    started: float = 0.0
    seconds: float = 0.0
    payer: str | None = None
    forecast_usd: float | None = None
    execution_usd: float | None = None
    planner_alone_usd: float | None = None
    batched_requests: int = 0
    batching_saved_usd: float | None = 0.0
    """Against the same requests made live, and less what cache misses and late batches cost."""
    checks: list[Check] = []
    attempts: list[AttemptSummary] = []
    untouched: list[str] = []
    excused: dict[str, str] = field(default_factory=dict)
    unplanned: list[str] = []
    denials: list[str] = []
    steps: list[str] = []
    steps_done: list[int] = []
    diff_lines: int = 0
    branch: str | None = None
    undone: bool = False
    applied: bool = False
    step_results: list[StepResult] = []
    ignored: list[str] = []
    sandbox: str | None = None
    """`bubblewrap` or `Seatbelt`; None if commands were not confined."""
    sandbox_note: str = ""
    blocked: list[Obstacle] = []
    would_admit: dict[str, bool | list[str]] = field(default_factory=dict)
    """The settings under which what was blocked or denied would have run."""
    evidence: Check | None = None
    """A check that passes with the change, as it failed without it."""
    doubts: list[Doubt] = []
    changed_tests: Ruling | None = None
    parent: str | None = None
    """The run that this one follows up."""
    resets_at: float | None = None
    """When the limit that stopped the run is lifted, in Unix seconds, if the API said."""
    unclaimed: list[str] = []
    """The files that changed during a command or a check, and that may be the run's work or the user's."""

    @classmethod
    def of(cls, stop: Stop) -> "Result":
        """Return the result of a command that stopped before it had a run."""
        return cls(status=stop.status, error=str(stop))

    @property
    def retries(self) -> int:
        """Return how many tries were made after one that had failed."""
        return sum(bool(attempt.problems) for attempt in self.attempts[:-1])

    @property
    def exit_code(self) -> int:
        return self.status.exit_code


class BatchResults(list[Result]):
    """A result for each plan, in the order given."""

    def __init__(self, results: list[Result], whole: Result | None = None) -> None:
        super().__init__(results)
        self.whole = whole
        """If the plans build on each other, the result of their merged work, with its branch."""
