"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from planexec.config.load import Config
from planexec.events import Kind
from planexec.plans.document import Plan
from planexec.spelling import slug


@dataclass(frozen=True)
class Job:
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

    @property
    def executes(self) -> bool:
        return self.kind in ("run", "handoff")

    @property
    def title(self) -> str:
        """What the run is named after. A file called plan.md says less than its heading."""
        stem = slug(self.plan_path.stem, "") if self.plan_path else ""
        return f"{self.label} {stem or (self.plan.title if self.plan else self.task)}"
