"""The plan of a run: its own copy, the file that the user sees, and which of its steps are the run's to do."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from planexec import events
from planexec.files import decode, replace_bytes
from planexec.plans import document, export, fitting, listing
from planexec.plans.document import Plan
from planexec.plans.lint import Lint, lint
from planexec.plans.listing import LISTED_NOTE, with_earlier_list
from planexec.plans.steps import Step
from planexec.plans.targets import Target, find_targets
from planexec.plans.tree import Tree, checksum
from planexec.store.journal import Journal
from planexec.store.state import RunState
from planexec.threads import in_thread
from planexec.work import ScopedStep, StepState
from planexec.workspace.workspace import Workspace

_DROPPED_NOTE = "check-dropped"
_READERS_NOTE = "checks-listed"

_LONGEST_TITLE = 200


class PlanFiles(Struct, frozen=True):
    """The plan, held against the files of the tree."""

    lint: Lint
    targets: list[Target]


class PlanStore:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._plan: Plan | None = None
        self._files: PlanFiles | None = None

    @property
    def has_plan(self) -> bool:
        return self._plan is not None

    @property
    def plan(self) -> Plan:
        assert self._plan, "planning comes first"
        return self._plan

    @property
    def path(self) -> Path:
        """Return the file that the user sees."""
        assert self._journal.planning.saved, "planning comes first"
        return self._place_of(self._journal.planning.saved.path)

    @property
    def paths_in_tree(self) -> list[str]:
        """Return the files in the tree that hold the plan or an earlier version of it, from the tree's root."""
        root = self._journal.setup.origin.root
        places = [self._place_of(path) for path in self._journal.planning.paths]
        return [place.relative_to(root).as_posix() for place in places if place.is_relative_to(root)]

    @property
    def task(self) -> str:
        return self._journal.setup.started.task or self.plan.task

    @property
    def text_for_models(self) -> str:
        return self.plan.text_for_models

    @property
    def steps_to_do(self) -> list[Step]:
        """Return the steps that this run answers for, whether it has done them yet or not."""
        numbers = {step.number for step in self._journal.progress.steps_to_do}
        return [step for step in steps_of(self.plan) if step.number in numbers]

    @property
    def partial_scope(self) -> list[Step]:
        """Return those steps when they are less than the whole plan, and so need saying."""
        steps = self.steps_to_do
        if len(steps) < len(self.plan.steps):
            return steps
        return []

    async def load(self) -> None:
        """Read the run's own copy, if it has a plan yet."""
        if not self._journal.planning.saved:
            return
        plan = await in_thread(document.load, self._journal.folder.plan)
        if not self._journal.progress.steps:
            earlier = await in_thread(with_earlier_list, plan, self.path, self._journal.setup.origin)
            if earlier.listed:
                self._record_list(earlier, "the steps are those that a cold reader listed in an earlier run")
        self._take(await in_thread(self._prepare, plan))

    async def take_task_as_plan(self) -> None:
        """Make the user's own words the plan of a planless run."""
        setup = self._journal.setup
        if setup.is_planless and not self.has_plan:
            task = setup.started.task
            await self.save(await in_thread(export.with_provenance, task, task, "", setup.project, labelled=False))

    async def take_listed_steps(self, listed: Plan) -> None:
        """Go by the steps that a cold reader has listed for the plan as it stands."""
        remark = f"the cold reader listed the steps: there are {len(listed.steps)}, not {len(self.plan.steps)}"
        self._record_list(listed, remark)
        self._take(await in_thread(self._prepare, listed), is_new_plan=True)

    def take_listed_checks(self, listed: events.ChecksListed) -> None:
        """Go by what a cold reader has said of the plan's checks, in place of what an earlier one said."""
        earlier = self._journal.planning.listed_checks
        if (listed.checks, listed.unfit) != (earlier.checks, earlier.unfit):
            self._journal.add(listed)
            self._withdraw_notes_on_checks()
            self._take(self.plan)

    def note_dropped(self, command: str, reason: str) -> None:
        """Say on the receipt that the run goes without one of the plan's checks."""
        self._journal.note(_DROPPED_NOTE, f"the plan's check `{command}` is not run, since {reason}")

    def send_in_parts(self, in_parts: bool) -> None:
        """Record whether executors get the plan a step at a time."""
        if in_parts == self._journal.progress.in_parts:
            return
        self._journal.add(events.PlanSized(in_parts))
        self._plan = replace(self.plan, in_parts=in_parts)
        self._journal.withdraw_notes("in-parts")
        if in_parts:
            self._journal.note("in-parts", "the plan is large, so the executor gets it a step at a time", "info")

    async def files(self) -> PlanFiles:
        """Return what the plan says about the tree, as that was when this version of the plan was first asked."""
        if self._files is None:
            self._files = await in_thread(self._hold_against_tree)
        return self._files

    @property
    def is_only_the_task(self) -> bool:
        """Whether the user's own words stand in for a plan."""
        return self.text_for_models.strip() == self.task.strip()

    async def save(self, text: str, *, draft: Path | None = None, by_planner: bool = False) -> None:
        """Make `text` the plan, and save it where the user will look for it."""
        setup = self._journal.setup
        plan = await in_thread(document.parse, text)
        self._keep_copy(plan)  # first, since this cannot be refused
        path = self._export(text)
        dropped: tuple[str, ...] = ()
        if by_planner and self._journal.execution.has_begun and not self.is_only_the_task:
            dropped = self._dropped_by(fitting.fit_checks(plan, setup.origin, self._journal.planning.listed_checks))
        draft_path = str(draft) if draft else None
        await self._adopt(plan, events.PlanSaved(setup.origin.display(path), draft_path, by_planner, dropped))

    async def add_answers(self, answers: str) -> None:
        """Save the plan with the user's answers below it."""
        text = f"{self.plan.text.rstrip()}\n\n{answers}\n"
        plan = await in_thread(document.parse, text)
        self._keep_copy(plan)
        shown = self._journal.setup.origin.display(self._export(text))
        await self._adopt(plan, events.PlanSaved(shown, only_adds_answers=True))

    async def take_up_edit(self, workspace: Workspace | None = None) -> None:
        """Make the plan what the user's file now says. With `workspace`, the run's own edits to it are left out."""
        text = await in_thread(self._read_users_file, workspace)
        if text is None or text == self.plan.text:
            return
        plan = await in_thread(document.parse_file, text, self.path)
        self._keep_copy(plan)
        await self._adopt(plan, events.PlanSaved(self._journal.setup.origin.display(self.path)))

    def _export(self, text: str) -> Path:
        """Write the file that the user sees, and return its path."""
        setup = self._journal.setup
        if setup.started.output:
            wanted = setup.relocate(setup.started.output)
        else:
            wanted = setup.settings.plans_folder(setup.origin.workdir) / export.file_name(text)
        try:
            return export.save(text, wanted)
        except OSError as error:
            remark = f"could not write {wanted} ({error.strerror}), so the plan is kept with the run"
            self._journal.note("export", remark)
            return self._journal.folder.plan

    def _place_of(self, shown: str) -> Path:
        setup = self._journal.setup
        return setup.relocate(str(setup.origin.workdir / shown))

    def _read_users_file(self, workspace: Workspace | None) -> str | None:
        path = self.path
        if not path.is_file() or checksum(path) == self._journal.planning.disregarded_checksum:
            return None
        if workspace and path.is_relative_to(workspace.project.root):
            content = workspace.read_without_the_runs_edits(path.relative_to(workspace.project.root).as_posix())
        else:
            content = path.read_bytes()
        if content is None:
            return None
        return decode(content, str(path))

    def _keep_copy(self, plan: Plan) -> None:
        replace_bytes(self._journal.folder.plan, plan.text.encode(errors="replace"))

    async def _adopt(self, plan: Plan, saved: events.PlanSaved) -> None:
        self._journal.add(saved)
        self._withdraw_notes_on_checks()
        if self._plan and self._plan.listed is not None:
            self._drop_list_if_outdated(plan)
        self._take(await in_thread(self._prepare, plan), is_new_plan=True)

    def _drop_list_if_outdated(self, edited: Plan) -> None:
        """Let the list of steps lapse with its text. If open work would then be in no step, take the plan whole."""
        digest = listing.text_digest(edited.text)
        if digest == listing.text_digest(self.plan.text):
            return
        self._journal.withdraw_notes(LISTED_NOTE)
        open_names = {step.name for step in self._journal.progress.open_steps}
        if listing.would_lose_work(self.plan, open_names, edited):
            self._journal.add(events.StepsListed((), digest))
            self._journal.note(LISTED_NOTE, "the plan has changed since its steps were listed, so it is taken whole")

    def _record_list(self, listed: Plan, remark: str) -> None:
        self._journal.add(events.StepsListed(listed.listed or (), listing.text_digest(listed.text)))
        self._journal.withdraw_notes(LISTED_NOTE)
        self._journal.note(LISTED_NOTE, remark, "info")

    def _prepare(self, plan: Plan) -> Plan:
        """Return a plan with the steps that were listed for it, if any were."""
        listed = self._journal.planning.listed_lines(listing.text_digest(plan.text))
        if listed != plan.listed:
            plan = document.parse(plan.text, listed)
        return replace(plan, in_parts=self._journal.progress.in_parts and bool(plan.steps))

    def _take(self, plan: Plan, *, is_new_plan: bool = False) -> None:
        self._plan = plan
        self._files = None
        is_in_tree = self.path.is_relative_to(self._journal.setup.origin.root)
        scope = scope_of(plan, self._journal, is_in_tree=is_in_tree)
        skipped = {step.number for step in scope if step.state == "skipped"}
        self._plan = fitting.fit_checks(plan, self._journal.setup.origin, self._journal.planning.listed_checks, skipped)
        self._note_checks({step.number for step in plan.steps if not step.ticked} - skipped)
        digests = [step.digest for step in scope]
        if is_new_plan or digests != [step.digest for step in self._journal.progress.steps]:
            self._journal.add(events.Scoped(scope))

    def _note_checks(self, open_numbers: set[int]) -> None:
        """Say on the receipt which checks a cold reader has found, and which the run goes without."""
        if self.plan.readers_checks:
            commands = ", ".join(f"`{command}`" for command in self.plan.readers_checks)
            self._journal.note(_READERS_NOTE, f"the cold reader found these checks in the plan: {commands}", "info")
        for check in self.plan.dropped_checks:
            if check.step is None or check.step in open_numbers:
                self.note_dropped(check.command, check.reason)

    def _withdraw_notes_on_checks(self) -> None:
        self._journal.withdraw_notes(_READERS_NOTE)
        self._journal.withdraw_notes(_DROPPED_NOTE)

    def _dropped_by(self, amended: Plan) -> tuple[str, ...]:
        """Return the open steps and the checks that an amendment leaves out."""
        kept_steps = {step.name for step in steps_of(amended) if not step.ticked}
        kept_checks = {*amended.commands, *(step.check for step in amended.steps)}
        checks = [*self.plan.commands, *(step.check for step in self.steps_to_do if step.check)]
        open_steps = self._journal.progress.open_steps
        dropped = [f'the step "{step.title}"' for step in open_steps if step.name not in kept_steps]
        dropped += [f"the check `{check}`" for check in dict.fromkeys(checks) if check not in kept_checks]
        return tuple(dropped)

    def _hold_against_tree(self) -> PlanFiles:
        setup = self._journal.setup
        tree = Tree(setup.project)
        selection = setup.started.steps
        if self._journal.execution.has_begun:
            selection = None  # an edit may have renumbered the steps
        report = lint(self.plan, tree, selection, may_be_begun=setup.kind == "handoff")
        scope = self.steps_to_do if self.plan.steps else []
        return PlanFiles(report, find_targets(self.plan, scope, report.resolved, tree))


def steps_of(plan: Plan) -> Sequence[Step]:
    """Return the plan's steps. A plan with none is step 1."""
    if plan.steps:
        return plan.steps
    digest = hashlib.sha256(plan.body.encode(errors="replace")).hexdigest()[:16]
    title = plan.title or plan.task.strip().partition("\n")[0][:_LONGEST_TITLE] or "The whole plan"
    return [Step(number=1, title=title, line=1, end=len(plan.lines) + 1, ticked=False, name="", digest=digest)]


def fingerprint(step: Step | ScopedStep) -> str:
    """Return what a later run knows a step by. The digest alone is the same for two steps in the same words."""
    return f"{step.digest} {step.name}"


def scope_of(plan: Plan, state: RunState, *, is_in_tree: bool) -> tuple[ScopedStep, ...]:
    """Return where each step stands, given what the run has done with earlier versions of the plan."""
    done = _done_names(plan, state)
    skipped = _skipped_names(plan, state)
    ticked_in_vain = _names_whose_ticks_do_not_count(state, is_in_tree=is_in_tree)

    def state_of(step: Step) -> StepState:
        if step.name in done:
            return "done"
        if step.ticked and step.name not in ticked_in_vain:
            return "ticked"
        if step.name in skipped:
            return "skipped"
        return "open"

    return tuple(ScopedStep(step.number, step.title, step.name, step.digest, state_of(step)) for step in steps_of(plan))


def _done_names(plan: Plan, state: RunState) -> set[str]:
    progress = state.progress
    steps = steps_of(plan)
    if not progress.steps or not state.execution.has_begun:
        continued = state.ledger.continued
        passed_earlier = set(continued.done if continued else ())
        # A journal of the first format has the numbers of the steps that are done, and no steps.
        numbers = set() if progress.steps else progress.done
        return {step.name for step in steps if fingerprint(step) in passed_earlier or step.number in numbers}

    digests = {step.name: step.digest for step in progress.done_steps}
    saved = state.planning.saved
    if saved and saved.by_planner and progress.open_steps:
        return set(digests)  # it amends what remains, and may have put the rest in other words
    return {step.name for step in steps if digests.get(step.name) == step.digest}


def _names_whose_ticks_do_not_count(state: RunState, *, is_in_tree: bool) -> set[str]:
    names: set[str] = set()
    if state.ledger.continued:
        names.update(state.ledger.continued.unfinished)
    if state.execution.has_begun and not is_in_tree:
        # Outside the tree, a tick that an executor's command made cannot be told from the user's.
        names.update(step.name for step in state.progress.steps_to_do)
    return names


def _skipped_names(plan: Plan, state: RunState) -> set[str]:
    """Return the steps outside `--steps`. Once work has begun they go by name, since an edit may renumber them."""
    if state.execution.has_begun and state.progress.steps:
        return {step.name for step in state.progress.steps if step.state == "skipped"}
    if state.setup.started.steps is None:
        return set()
    selected = {step.number for step in plan.select(state.setup.started.steps)}
    return {step.name for step in plan.steps if step.number not in selected}


def plan_location(state: RunState) -> Path | None:
    """Return the file that a handoff was given: the worktree's copy, if there is one."""
    setup = state.setup
    if not (setup.was_given_a_plan and state.planning.paths):
        return None
    given = setup.relocate(str(setup.origin.workdir / state.planning.paths[0])).resolve()
    if not given.is_relative_to(setup.origin.root):
        return given
    in_runs_tree = setup.project.root / given.relative_to(setup.origin.root)
    return in_runs_tree if in_runs_tree.exists() else given
