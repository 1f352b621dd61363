"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from planexec.config.load import Config
from planexec.events import Kind
from planexec.plans.document import Plan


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

    @property
    def executes(self) -> bool:
        return self.kind in ("run", "handoff")

    @property
    def title(self) -> str:
        return self.plan_path.stem if self.plan_path else self.task
