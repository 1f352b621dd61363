"""Everything that happens in a run. The live view, the receipt and `resume` all read these."""

import time
from typing import Literal

from msgspec import Struct, field

from planexec.changes import FileChange, LineCount, Version
from planexec.config.schema import Route, Settings
from planexec.results import (
    Check,
    Coverage,
    Doubt,
    Finding,
    Models,
    Obstacle,
    Question,
    Quote,
    Result,
    Ruling,
    Speaker,
    Tokens,
)
from planexec.work import Attempt, HollowTests, ScopedStep, StepNumber, Verdict

FORMAT = 2
Kind = Literal["run", "plan", "handoff", "check"]
EditCause = Literal["edit", "command", "check", "ticks", "rollback", "putback", "hook"]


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
    planner_named: bool = False
    """`--plan`, which gives a handoff a planner to go back to."""
    parent: str | None = None
    """The run that this one follows up."""
    chain: str | None = None
    """Where plans build on each other, the run that merges their work. That run names itself."""
    after: tuple[str, ...] = ()
    """Every run of the chain that this one builds on, directly or not."""
    at_once: int = 1
    """`--jobs`."""
    unplanned: bool = False
    """`--no-plan`: the task is the plan."""


class LeftSession(Struct, frozen=True):
    """An executor's session, as its run left it."""

    id: str
    model: str
    tokens: int
    cached_at: float
    """When its cache was last used, or 0 if a follow-up's tools would miss that cache."""
    hour_cache: bool
    files: tuple[str, ...]


class Followed(Event, frozen=True):
    """What a follow-up knows of the runs before it."""

    task: str
    plan: str
    requests: tuple[str, ...]
    """Those of earlier follow-ups."""
    diff: str
    checks: tuple[str, ...]
    """The earlier plan's own, where the user has none."""
    session: LeftSession | None
    files: tuple[str, ...] = ()
    """Those that they changed."""


class Resumed(Event, frozen=True):
    approved: bool
    answer: str | None
    usd: float | None
    """Spent before."""
    steps: tuple[ScopedStep, ...] = ()
    """As they stood."""


class Configured(Event, frozen=True):
    """The user changed a setting, at approval or on resuming."""

    settings: Settings
    given: tuple[str, ...] = ()
    """The keys that were named, even if their values are as before."""


class Ready(Event, frozen=True):
    cast: Models
    payer: str


class SandboxChosen(Event, frozen=True):
    mechanism: str | None
    """None when commands are not confined."""
    note: str
    """Why not, or else on what terms."""


class SandboxCompared(Event, frozen=True):
    """The user's checks were run on both sides of the sandbox."""

    verify_needs_outside: bool


class WorktreeMade(Event, frozen=True):
    workdir: str
    branch: str
    carried: tuple[str, ...]
    """The user's uncommitted files, copied in."""


class CopiedIn(Event, frozen=True):
    """Ignored files of the user's that the plan names, copied into the worktree."""

    paths: tuple[str, ...]


class ChainBased(Event, frozen=True):
    """What every run of a chain starts from."""

    commit: str
    """HEAD, with the user's changes to tracked files."""
    untracked: tuple[str, ...]


class Inherited(Event, frozen=True):
    """Files that earlier runs of the chain changed and their branches lack were copied into the worktree."""

    paths: tuple[str, ...]
    rivals: dict[str, str]
    """Where two runs disagree: the copy of the other version, and the file that it is to be merged into."""


class TreeCommitted(Event, frozen=True):
    """A run of a chain has put the tree that it checked on its branch."""

    tree: str


class PhaseBegan(Event, frozen=True):
    phase: str
    model: str | None = None


class SessionOpened(Event, frozen=True):
    role: Literal["planner", "executor"]
    session: str | None
    """None when the role's session must not be carried on."""
    model: str | None = None
    has_own_tools: bool = False
    """It has an executor's tools and no others, so a process that resumes it can use its cache."""


class SessionEnded(Event, frozen=True):
    """An executor's session gives way to a fresh one, because it has grown long."""

    tokens: int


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
    order: str | None = None
    """The batch that it was billed for."""
    live_usd: float | None = None
    """What it would have cost had nothing been batched, where that differs."""


class BatchOrdered(Event, frozen=True, kw_only=True):
    """A request of the planner's is about to go as a message batch."""

    order: str
    """Its `custom_id`."""
    model: str
    errand: str = ""
    position: str | None = None
    """This and `errand` are in the journal's format, and nothing reads them."""
    cached_if_live: int
    asks_for_the_hour: bool


class BatchAccepted(Event, frozen=True):
    order: str
    batch: str
    is_awaited: bool
    """The run is waiting for it. A batch is announced again when the run waits to learn its cost."""


class BatchClosed(Event, frozen=True):
    """The service holds nothing more of this order."""

    order: str


class ToolUsed(Event, frozen=True):
    tool: str
    detail: str
    subagent: bool = False


class Denied(Event, frozen=True):
    call: str
    reason: str
    rules: tuple[str, ...] = ()
    """The allow rules under which it would have run."""


class Obstructed(Event, frozen=True):
    obstacle: Obstacle


class Released(Event, frozen=True):
    """The user lets a command run unconfined."""

    command: str


class RulesGranted(Event, frozen=True):
    """The user lets commands like these run unconfined for the rest of the run."""

    rules: tuple[str, ...]


class Noted(Event, frozen=True):
    finding: Finding


class NoteWithdrawn(Event, frozen=True):
    """The notes with this code no longer hold."""

    code: str


class Waiting(Event, frozen=True):
    """The API failed, and will be tried again."""

    cause: str
    seconds: float


class WaitingForLimit(Event, frozen=True):
    """The run has closed its sessions, and will go on by itself."""

    until: float


class PlanSaved(Event, frozen=True):
    path: str
    draft: str | None = None
    """Claude Code's own copy."""
    by_planner: bool = False
    dropped: tuple[str, ...] = ()
    """The steps and checks that an amendment leaves out."""
    only_adds_answers: bool = False
    """It is the approved plan with the user's answers below it, so the approval stands."""


class PlanEditDisregarded(Event, frozen=True):
    """A plan outside the tree changed during one of the executor's commands, so that version is not the user's."""

    checksum: str


class RevisionAsked(Event, frozen=True):
    feedback: str


class SentBack(Event, frozen=True):
    """The planner has been asked to mend its plan, before execution or during it."""

    during_execution: bool


class Linted(Event, frozen=True):
    findings: tuple[Finding, ...]
    steps: tuple[str, ...]
    ticked: tuple[int, ...]


class Continued(Event, frozen=True):
    """This run carries on from an earlier one of the same plan, whose work is still in the tree."""

    earlier: str
    done: tuple[str, ...]
    """The fingerprints of the steps that passed."""
    unfinished: tuple[str, ...]
    """The names of those that did not, even if its executor ticked them."""
    changes: tuple[FileChange, ...]
    unclaimed: tuple[FileChange, ...] = ()


class Scoped(Event, frozen=True):
    """The steps of a new or changed plan."""

    steps: tuple[ScopedStep, ...]


class StepsListed(Event, frozen=True):
    """A cold reader's steps take the place of those that the plan's shape shows, for as long as its text stands."""

    lines: tuple[int, ...]
    """The first line of each. With none, the plan is taken whole."""
    digest: str
    """Of the text, apart from its ticks."""


class ListedCheck(Struct, frozen=True):
    command: str
    folder: str
    """From the working directory."""


class UnfitCheck(Struct, frozen=True):
    command: str
    step: str
    """The name of its step, or nothing for a check of the whole plan."""


class ChecksListed(Event, frozen=True):
    """What a cold reader has said of the plan's checks. It counts only as far as the plan's words bear it out."""

    checks: tuple[ListedCheck, ...] = ()
    """Those that carry no label."""
    unfit: tuple[UnfitCheck, ...] = ()
    """The labelled ones that right work would fail."""


class PlanSized(Event, frozen=True):
    in_parts: bool
    """Executors get the plan a step at a time."""


class Quoted(Event, frozen=True):
    quote: Quote


class Approved(Event, frozen=True):
    via: Route
    commands: tuple[str, ...]
    """What will verify the work."""
    step_checks: tuple[str, ...] = ()
    unread: bool = False
    """No person read the plan."""
    confined: tuple[str, ...] = ()
    """The checks among these that nobody has vouched for, which run in the sandbox."""


class Rerouted(Event, frozen=True):
    """An approved plan takes the other route. What may run, and where, stays as it was approved."""

    via: Route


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


class ExecutionBegan(Event, frozen=True):
    pass


class Checked(Event, frozen=True):
    check: Check
    failures: tuple[str, ...]
    """The lines that tell what failed, less what varies from run to run."""
    baseline: bool = False


class ChecksLeft(Event, frozen=True):
    """Untracked files that the checks wrote, which are nobody's work."""

    paths: tuple[str, ...]


class StepBegan(Event, frozen=True):
    number: int


class Edited(Event, frozen=True):
    """The run changed these files."""

    cause: EditCause
    changes: tuple[FileChange, ...]
    ignored: tuple[str, ...] = ()
    """Those among them that git ignores, and that are no part of the run's work."""
    unsaved: tuple[str, ...] = ()
    """New files and folders of which no copy is kept, such as `node_modules`."""
    copies: str | None = None
    """The folder that holds what a roll-back removed."""
    unclaimed: tuple[FileChange, ...] = ()
    """What else changed meanwhile, which may be the user's doing."""
    unplanned: tuple[str, ...] = ()
    """Those of `changes` that the plan does not list."""
    untracked: tuple[FileChange, ...] = ()
    """What a check did to untracked data that was there before. It is nobody's work, but the old versions are kept."""


class TreePassed(Event, frozen=True):
    """The files of the run and of those that it follows up, as the final checks passed on them."""

    files: dict[str, Version | None]


class Attempted(Event, frozen=True):
    attempt: Attempt


class Assessed(Event, frozen=True):
    verdict: Verdict


class Weighed(Event, frozen=True):
    """The final checks pass, and this is how far they show that the change works."""

    evidence: Check | None
    doubts: tuple[Doubt, ...]
    changed_tests: Ruling | None


class EvidenceAsked(Event, frozen=True):
    """The executor is sent back for tests that show the change. It happens once a run."""

    problem: HollowTests


class StepDone(Event, frozen=True):
    number: int
    checkpoint: int = 0


class NotNeeded(Event, frozen=True):
    """The executor says that a step, and so its files, needed no change."""

    step: StepNumber
    note: str
    paths: tuple[str, ...]


class Retried(Event, frozen=True):
    step: StepNumber


class Restarted(Event, frozen=True):
    """These steps go back to the checkpoint before them, and to a fresh session."""

    steps: tuple[StepNumber, ...]
    checkpoint: int


class Escalated(Event, frozen=True):
    """The same, and they go to a stronger model."""

    model: str
    steps: tuple[StepNumber, ...] = ()
    checkpoint: int = 0
    level: int = 0


class Stuck(Event, frozen=True):
    """The plan seems to be wrong, and it takes the user to mend it."""

    question: Question


class Advised(Event, frozen=True):
    """The plan stands, and the executor is to carry on with this advice."""

    by: Literal["planner", "user"]
    text: str


class Told(Event, frozen=True):
    """The user has said something, which holds for the rest of the run."""

    text: str


class Heard(Event, frozen=True):
    """An executor has been given so many of the things that the user has said."""

    count: int


class Said(Event, frozen=True):
    """The start of something that a model says as it works."""

    text: str


class Hindered(Event, frozen=True):
    """The run stops, because its set-up seems to explain a failure."""

    cause: str


class LeftToPerson(Event, frozen=True):
    """The executor says that only a person can do this step."""

    step: int
    note: str


class GaveUp(Event, frozen=True):
    reason: Literal["tries", "reviews", "preexisting"]


class Worked(Event, frozen=True):
    """A model's last message in a turn."""

    summary: str


class Compared(Event, frozen=True):
    coverage: Coverage
    diff_lines: int
    line_counts: dict[str, LineCount] = {}


class Reviewed(Event, frozen=True):
    findings: tuple[Finding, ...]


class Undone(Event, frozen=True):
    undone: bool
    """False when the undo was itself taken back."""
    changes: tuple[FileChange, ...] = ()
    copies: str | None = None
    """The folder that holds what this overwrote of someone else's."""


class Applied(Event, frozen=True):
    """A worktree's changes were brought into the user's own tree."""

    applied: bool
    """False when they were taken out again."""
    changes: tuple[FileChange, ...]
    is_edited: bool = False
    """They were changed by hand in the worktree, after the run."""
    copies: str | None = None


TreeWrite = Edited | Undone | Applied
"""The events for which planexec itself writes files."""


class Restoring(Event, frozen=True):
    """planexec is about to write files, and then to record `outcome`. None says that it has backed out."""

    outcome: TreeWrite | None


class Ended(Event, frozen=True):
    result: Result
