"""What planexec is asked to do, and by whom."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from planexec.config.load import Config
from planexec.errors import Invalid
from planexec.events import Event, Kind
from planexec.plans.dependencies import Needs
from planexec.plans.document import Plan
from planexec.spelling import slug
from planexec.store.runs import RunFolder
from planexec.user import User


@dataclass(frozen=True)
class Job:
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


@dataclass(frozen=True)
class Start:
    jobs: Sequence[Job]
    at_once: int = 1

    def __post_init__(self) -> None:
        if self.at_once < 1 or not self.jobs:
            raise Invalid("There must be at least one job, and one at a time.", "Name a plan, and --jobs 1 or more.")

    @property
    def is_chain(self) -> bool:
        return any(job.ancestors for job in self.jobs)


@dataclass(frozen=True)
class Resume:
    folder: RunFolder
    flags: Mapping[str, Any]
    answer: str | None
    at_once: ClassVar[int] = 1


Request = Start | Resume


@dataclass(frozen=True)
class Caller:
    user: User
    on_event: Callable[[Event], None]
    yes: bool
    trust: bool
    ends_on_signal: bool
    """Whether planexec has the event loop to itself, and so is the one to handle Ctrl-C."""
