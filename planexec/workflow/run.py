"""One run in progress: its record, its sessions, and the services that its phases share."""

from datetime import date
from pathlib import Path
from typing import Literal

import anyio
import msgspec

from planexec import events as e
from planexec.claude.brief import Duty, Equipment
from planexec.claude.session import Session
from planexec.claude.survey import Extras
from planexec.config import claude_files
from planexec.config.schema import Policy, Settings
from planexec.cost.prices import Prices
from planexec.errors import Status, Stop
from planexec.files import replace_bytes
from planexec.names import canonical, same_model
from planexec.plans import document, export
from planexec.plans.document import Plan
from planexec.plans.lint import Lint, lint
from planexec.plans.steps import Step
from planexec.plans.targets import Target, find_targets
from planexec.plans.tree import Tree
from planexec.policy.clearance import pinned_aliases
from planexec.policy.proof import Proof
from planexec.policy.rules import Rules
from planexec.project import Project
from planexec.prompts import Templates
from planexec.results import Cast, Finding, Level, Model
from planexec.store import audit
from planexec.store.record import Record
from planexec.store.runs import RunFolder
from planexec.store.workspace import Workspace
from planexec.workflow.pool import Pool


class Run:
    def __init__(self, folder: RunFolder, record: Record, pool: Pool) -> None:
        self.folder, self.record, self.pool = folder, record, pool
        self.user, self.origin = pool.user, Project(record.started.workdir)
        self.workspace = Workspace(folder, record, self.emit)
        self.prices = Prices(self.settings.models)
        self.proof = Proof(self.settings.behind)
        self._behind = pinned_aliases(claude_files.environment(self.origin)) | self.settings.behind
        self._templates = Templates(self.settings.templates_folder(self.origin.workdir))
        self._plan = document.load(folder.plan) if record.result.plan else None
        self._lint: Lint | None = None
        self._targets: list[Target] | None = None
        self._sessions: list[Session] = []
        pool.receipts.append(record.receipt)

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @property
    def project(self) -> Project:
        """Where the work is done: the user's own tree, or a worktree."""
        return self.workspace.project

    @property
    def cast(self) -> Cast:
        assert self.record.cast, "preflight comes first"
        return self.record.cast

    @property
    def extras(self) -> Extras:
        return self.pool.extras

    @property
    def rules(self) -> Rules:
        return Rules(self.settings.policy or Policy(), self._behind, self.pool.spent_this_month, date.today())

    # Events

    def emit(self, event: e.Event) -> None:
        event = msgspec.structs.replace(event, run=self.folder.id)
        self.folder.append(event)
        self.record.apply(event)
        match event:
            case e.Spent(usd=float(usd)):
                model = next((model for _, model in self.cast.roles if model.id == event.named), None)
                self.pool.charge((model and self.rules.identify(model).known_as) or event.named, usd)
                if event.phase == "execute" and self._is_the_planner_in_disguise(event):
                    self.note("no-cheaper", f"{event.named} is served by the planner's own model, {event.model}")
            case e.PhaseBegan(phase, str(name)):
                self.audit(audit.Entry(event="started", model=name, session=self.folder.id, reason=phase))
            case e.Switched(source, target):
                self.audit(audit.Entry(event="switched", model=target, previous=source, session=self.folder.id))
        self.pool.on_event(event)

    def _is_the_planner_in_disguise(self, spent: e.Spent) -> bool:
        planner = self.cast.planner
        return bool(
            planner and spent.named != planner.id and not canonical(spent.named) and same_model(spent.model, planner.id)
        )

    def audit(self, entry: audit.Entry) -> None:
        audit.add(self.origin, entry)

    def record_refusal(self, model: Model, reason: str) -> None:
        self.audit(audit.Entry(event="deny", model=model.id, session=self.folder.id, reason=reason))

    def note(self, code: str, message: str, level: Level = "warning") -> None:
        if (finding := Finding(level, code, None, message)) not in self.record.result.findings:
            self.emit(e.Noted(finding))

    def say(self, template: str, /, **values: object) -> str:
        return self._templates.render(template, **values)

    # Money

    async def clear_to_spend(self, model: Model) -> Stop | None:
        if reason := self.rules.against_spending(self.rules.identify(model)):
            self.record_refusal(model, reason)
            return Stop(
                Status.REFUSED, f"Policy: {reason}.", "See `planexec policy allow`, then `planexec resume RUN`."
            )
        return await self.pool.clear_to_spend(self.settings.budget)

    def budget_left(self) -> float | None:
        return None if self.settings.budget is None else self.settings.budget - self.pool.spent

    def hold_back(self, seconds: float) -> None:
        self.pool.hold_back(seconds)

    # Sessions

    async def open_session(self, duty: Duty, equipment: Equipment, resume: str | None = None) -> Session:
        self._sessions.append(session := Session(self, duty, equipment, resume))
        await session.open()
        return session

    async def close_sessions(self) -> None:
        while self._sessions:
            await self._sessions.pop().close()

    async def snapshot(self, moment: Literal["before", "after"]) -> None:
        taken = await anyio.to_thread.run_sync(self.workspace.snapshots.take)
        self.emit(e.Snapshotted(moment, taken.id))

    # The plan

    @property
    def has_plan(self) -> bool:
        return self._plan is not None

    @property
    def plan(self) -> Plan:
        assert self._plan, "planning comes first"
        return self._plan

    @property
    def plan_path(self) -> Path:
        return self.origin.workdir / (self.record.result.plan or "")

    @property
    def task(self) -> str:
        return self.record.started.task or self.plan.task

    @property
    def scope(self) -> list[Step]:
        """The steps to be done in this run."""
        return self.plan.select(self.record.started.steps)

    @property
    def partial_scope(self) -> list[Step]:
        """The scope, when it is less than the whole plan and so needs saying."""
        return scope if len(scope := self.scope) < len(self.plan.steps) else []

    def has_nothing_to_do(self) -> bool:
        if is_ticked := bool(self.plan.steps) and not self.scope:
            self.note("all-ticked", "every step to be done is already ticked", "info")
        return is_ticked

    @property
    def lint(self) -> Lint:
        if self._lint is None:
            self._lint = lint(self.plan, Tree(self.project), self.record.started.steps)
            steps, done = self.plan.steps, self.record.result.steps_done if self.record.executing else []
            # Once work has begun, the plan's files differ from it by design, so the earlier findings stand.
            findings = self.record.receipt.lint_findings if self.record.executing else tuple(self._lint.findings)
            ticked = tuple(step.number for step in steps if step.ticked or step.number in done)
            self.emit(e.Linted(findings, tuple(step.title for step in steps), ticked))
        return self._lint

    @property
    def targets(self) -> list[Target]:
        if self._targets is None:
            self._targets = find_targets(self.plan, self.scope, self.lint.resolved, Tree(self.project))
        return self._targets

    @property
    def plan_for_models(self) -> str:
        """Whole and unchanged, bar our own header, whose task is sent beside it."""
        return self.plan.body if self.plan.provenance else self.plan.text

    def keep_plan(self, text: str, path: Path, draft: Path | None = None) -> None:
        """Make `text`, which is at `path`, the plan of this run."""
        replace_bytes(self.folder.plan, text.encode(errors="replace"))
        self._plan, self._lint, self._targets = document.parse(text), None, None
        self.emit(e.PlanSaved(self.origin.display(path), str(draft) if draft else None))

    def export_plan(self, text: str, draft: Path | None = None) -> None:
        """Save a new plan where the user will look for it. The run's own copy comes first, and cannot be refused."""
        replace_bytes(self.folder.plan, text.encode(errors="replace"))
        folder = self.settings.plans_folder(self.origin.workdir)
        wanted = Path(self.record.started.output or folder / export.file_name(text))
        try:
            path = export.save(text, wanted)
        except OSError as error:
            path = self.folder.plan
            self.note("export", f"could not write {wanted} ({error.strerror}), so the plan is kept with the run")
        self.keep_plan(text, path, draft)

    def reload_plan(self) -> None:
        """Take up any edit to the plan's file: what is on disk is what executes."""
        if self.plan_path.is_file() and (text := document.load(self.plan_path).text) != self.plan.text:
            self.keep_plan(text, self.plan_path)
