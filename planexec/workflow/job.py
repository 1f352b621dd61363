"""What planexec is asked to do, and by whom. It needs no SDK, so bad requests are refused quickly."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from planexec.config.load import Config, load
from planexec.config.schema import Settings
from planexec.errors import Invalid, Status
from planexec.events import Event, Kind
from planexec.names import bare, split_effort
from planexec.plans.dependencies import Needs
from planexec.plans.document import Plan
from planexec.spelling import slug
from planexec.store.runs import RunFolder, Runs
from planexec.store.state import RunState, Setup
from planexec.user import User
from planexec.workspace import family


class Job(Struct, frozen=True):
    """One new run."""

    kind: Kind
    config: Config
    task: str = ""
    plan: Plan | None = None
    plan_path: Path | None = None
    worktree: bool = False
    steps: str | None = None
    output: Path | None = None
    strict: bool = False
    label: str = ""
    no_plan: bool = False
    """The executor is handed the task itself."""
    parent: RunFolder | None = None
    """The run that this one follows up."""
    needs: Needs | None = None
    """Its place among the plans that were given with it."""

    @property
    def ancestors(self) -> tuple[int, ...]:
        return self.needs.ancestors if self.needs else ()

    @property
    def absent_dependencies(self) -> tuple[str, ...]:
        """Return the plans that it depends on and that were not given."""
        if self.needs:
            return self.needs.absent
        if self.plan and self.executes:
            return self.plan.links.depends_on
        return ()

    @property
    def executes(self) -> bool:
        return self.kind in ("run", "handoff")

    @property
    def title(self) -> str:
        """Return what the run is named after. A file called plan.md says less than its heading."""
        if self.plan is None or self.plan_path is None:
            return self.task
        name = slug(self.plan_path.stem, "") or self.plan.title
        return f"{self.label} {name}"

    @property
    def names_planner(self) -> bool:
        """Say whether `--plan` was given, as opposed to being configured."""
        source = self.config.sources.get("plan")
        return source is not None and source.origin == "flag"


class Start(Struct, frozen=True):
    jobs: Sequence[Job]
    at_once: int = 1

    def __post_init__(self) -> None:
        if self.at_once < 1 or not self.jobs:
            raise Invalid("There must be at least one job, and one at a time.", "Name a plan, and --jobs 1 or more.")

    @property
    def is_chain(self) -> bool:
        return any(job.ancestors for job in self.jobs)


class Resume(Struct, frozen=True):
    folder: RunFolder
    flags: Mapping[str, Any]
    answer: str | None
    at_once: ClassVar[int] = 1


Request = Start | Resume


class Caller(Struct, frozen=True):
    user: User
    watch: Callable[[RunState, Event], None]
    """Is told of each event, once the run's state has taken it in."""
    yes: bool
    trust: bool
    ends_on_signal: bool
    """Whether planexec has the event loop to itself, and so is the one to handle Ctrl-C."""


def follow_up_job(runs: Runs, run_id: str | None, request: str, flags: Mapping[str, Any], *, replan: bool) -> Job:
    """Return the job for a further request on a run, by default the latest, or on its latest follow-up."""
    line = [RunState(folder) for folder in family.standing(runs, runs.find(run_id))]
    parent = line[-1]
    _refuse_unless_finished(parent)
    setup = parent.setup
    config = load(setup.origin.workdir, flags)
    config = config._replace(settings=replace(settings_with(flags, setup), policy=config.settings.policy))
    # Once a worktree's changes have been applied, the work goes on in the user's own tree.
    in_worktree = setup.started.worktree and not parent.ledger.is_applied
    if in_worktree and not setup.project.workdir.is_dir():
        raise Invalid(f"The worktree {setup.project.root} is gone.", 'Start afresh: `planexec run "<task>"`.')
    return Job("run" if replan else "handoff", config, request, worktree=in_worktree, parent=parent.folder)


def _refuse_unless_finished(parent: RunState) -> None:
    run = parent.folder.id
    ended = parent.setup.ended
    if parent.folder.is_running():
        raise Invalid(f"Run {run} is still going.", "Wait for it to end.")
    parent.refuse_if_undone()
    if not parent.is_finished:
        advice = f'`planexec resume {run} --answer "..."` carries it on with your words.'
        raise Invalid(f"Run {run} is not finished: it ended {ended or Status.INTERRUPTED}.", advice)
    chain = parent.setup.started.chain
    if chain and chain != run:
        raise Invalid(f"Run {run} is one plan of a chain.", f"Follow up on their merged work, with --run {chain}.")
    if not (parent.execution.has_begun or parent.ledger.edits):
        raise Invalid(f"Run {run} executed nothing.", 'Name another with --run, or use `planexec run "<task>"`.')


def settings_with(flags: Mapping[str, Any], setup: Setup) -> Settings:
    """Return the settings as the journal froze them, bar the flags given now."""
    settings = setup.settings
    if flags:
        flagged = load(setup.origin.workdir, flags).settings
        given = {key: getattr(flagged, key) for key in flags}
        # A model that is named now may have been given its server or its price since.
        named_now = _models_named_in(given)
        their_entries = {name: facts for name, facts in flagged.models.items() if bare(name) in named_now}
        settings = replace(settings, **given, models=settings.models | their_entries)
    if "exec" in flags:
        settings = settings.with_executor(settings.exec, keep_route="via" in flags)
    if settings.policy:
        # An exception granted since is the way out of a refusal.
        with suppress(Invalid):
            current = load(setup.origin.workdir).settings.policy or settings.policy
            settings = replace(settings, policy=replace(settings.policy, exceptions=current.exceptions))
    return settings


def _models_named_in(given: Mapping[str, Any]) -> set[str]:
    names = [given.get(key) for key in ("plan", "exec", "scout", "advisor", "review")]
    names += given.get("escalate", ())
    return {bare(split_effort(name)[0]) for name in names if name}
