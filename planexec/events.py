"""Everything that happens in a run. The live view, the receipt and `resume` all read these."""

import time
from typing import Literal

from msgspec import Struct, field

from planexec.config.schema import Route, Settings
from planexec.results import Attempt, Cast, Check, Coverage, Finding, Question, Quote, Result, Speaker, Tokens

FORMAT = 1
Kind = Literal["run", "plan", "handoff", "check"]


class Event(Struct, frozen=True, kw_only=True, tag=str.lower, tag_field="event"):
    run: str = ""
    at: float = field(default_factory=time.time)


class Started(Event, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Kind
    task: str
    workdir: str
    settings: Settings
    trusted: tuple[str, ...] = ()
    approved: bool = False
    """`--yes`."""
    worktree: bool = False
    steps: str | None = None
    output: str | None = None
    strict: bool = False


class Resumed(Event, frozen=True):
    approved: bool
    answer: str | None
    usd: float | None
    """Spent before."""


class Configured(Event, frozen=True):
    """The user changed a setting, at approval or on resuming."""

    settings: Settings


class Ready(Event, frozen=True):
    cast: Cast
    payer: str


class WorktreeMade(Event, frozen=True):
    workdir: str
    branch: str
    carried: tuple[str, ...]
    """The user's uncommitted files, copied in."""


class PhaseBegan(Event, frozen=True):
    phase: str
    model: str | None = None


class SessionOpened(Event, frozen=True):
    role: Literal["planner", "executor"]
    session: str | None
    """None when the role's session must not be carried on."""


class Spent(Event, frozen=True, kw_only=True):
    phase: str
    model: str
    """As the response named itself."""
    named: str
    """As the run asked for it."""
    speaker: Speaker
    requests: int
    tokens: Tokens
    usd: float | None
    recached: int = 0
    hour_cache: bool = False
    planner_usd: float | None = None
    """The same tokens at the planner's prices, had it carried on alone."""


class ToolUsed(Event, frozen=True):
    tool: str
    detail: str
    subagent: bool = False


class Denied(Event, frozen=True):
    call: str
    reason: str


class Noted(Event, frozen=True):
    finding: Finding


class Waiting(Event, frozen=True):
    """The API failed, and will be tried again."""

    cause: str
    seconds: float


class PlanSaved(Event, frozen=True):
    path: str
    draft: str | None = None
    """Claude Code's own copy."""


class Linted(Event, frozen=True):
    findings: tuple[Finding, ...]
    steps: tuple[str, ...]
    ticked: tuple[int, ...]


class Quoted(Event, frozen=True):
    quote: Quote


class Approved(Event, frozen=True):
    via: Route
    commands: tuple[str, ...]
    """What will verify the work."""


class SwitchQuoted(Event, frozen=True, kw_only=True):
    source: str
    target: str
    context_tokens: int
    cache_warm: bool
    usd: float | None
    guessed: bool
    refusal: str | None = None


class Switched(Event, frozen=True):
    source: str
    target: str


class Asked(Event, frozen=True):
    """The questions now open; none when a cold reader passes the plan."""

    questions: tuple[Question, ...]


class Snapshotted(Event, frozen=True):
    moment: Literal["before", "after"]
    snapshot: str


class Checked(Event, frozen=True):
    check: Check
    failures: tuple[str, ...]
    """The lines that tell what failed, less what varies from run to run."""
    baseline: bool = False


class Littered(Event, frozen=True):
    """Files that the checks wrote, which are no work of the executor's."""

    blobs: dict[str, str]


class Intervened(Event, frozen=True):
    """While the run was stopped, the user edited these files of the run's."""

    paths: tuple[str, ...]


class StepBegan(Event, frozen=True):
    number: int


class StepDone(Event, frozen=True):
    number: int


class Excused(Event, frozen=True):
    path: str
    reason: str


class Worked(Event, frozen=True):
    """The executor says that it has finished."""

    summary: str


class Compared(Event, frozen=True):
    coverage: Coverage
    diff_lines: int


class Reviewed(Event, frozen=True):
    findings: tuple[Finding, ...]


class Judged(Event, frozen=True):
    attempt: Attempt


class Escalated(Event, frozen=True):
    model: str


class Undone(Event, frozen=True):
    undone: bool
    """False when the undo was itself taken back."""


class Ended(Event, frozen=True):
    result: Result
