"""Takes an approved plan through its steps: attempt, judge, decide.

Every turn of the loop goes by the journal, so a run that is resumed picks up at whatever stage it had reached.
"""

from collections.abc import Sequence
from pathlib import Path

from planexec import events
from planexec.errors import Invalid, Status, Stop
from planexec.plans.document import Plan
from planexec.plans.sizing import estimate_tokens
from planexec.plans.targets import Target
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.store.progress import History, Stage
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread
from planexec.user import User, seek_remedy
from planexec.work import WHOLE_PLAN, Blocked, CheckFailed
from planexec.workflow import hindrances
from planexec.workflow.approval import Approval
from planexec.workflow.decision import (
    MAX_REVIEWS,
    Accept,
    AskForEvidence,
    AskPlanner,
    Escalate,
    GiveUp,
    Restart,
    Retry,
    next_action,
)
from planexec.workflow.executor import Executor
from planexec.workflow.executor_session import ResponseId
from planexec.workflow.judging import Judge
from planexec.workflow.messages import Messages
from planexec.workflow.plan_size import fit_plan_to_models, room_of
from planexec.workflow.plan_store import PlanFiles, PlanStore
from planexec.workflow.planning import Planner
from planexec.workflow.steps import WorkUnit, find_restart_point, tick_steps, unit_for
from planexec.workspace.attribution import Listing
from planexec.workspace.workspace import Workspace

_LONGEST_ADVICE = 500

_MOST_EDITS_WITHOUT_PROGRESS = 5
"""Each edit buys fresh tries, so a check or a hook that rewrites the plan would keep the run going for ever."""


class Replanning:
    """When the plan is what is wrong: the planner amends it, or else the user does."""

    def __init__(self, journal: Journal, plans: PlanStore, planner: Planner, messages: Messages, user: User) -> None:
        self._journal = journal
        self._plans = plans
        self._planner = planner
        self._messages = messages
        self._user = user

    async def resolve(self, history: History) -> None:
        """Return once there is advice for the executor, or the plan may have changed. Otherwise stop the run."""
        execution = self._journal.execution
        is_blocked = any(isinstance(problem, Blocked) for problem in history.problems)
        if is_blocked and not self._user.present:
            hindrances.stop_if_sandbox_blocked(self._journal)

        if is_blocked and execution.was_resumed_when_stuck:
            # The user has seen why it was blocked, and may have removed the cause.
            self._journal.add(events.Advised("user", ""))
        elif history.can_ask_planner and self._fits_the_planner():
            await self._ask_planner(history)
        else:
            await self._ask_user(history)

    def _fits_the_planner(self) -> bool:
        """Say whether the planner can be sent the whole plan, which it must write out again to amend it."""
        planner = self._journal.setup.models.planner
        assert planner, "otherwise it cannot be asked"
        return estimate_tokens(self._plans.text_for_models) <= room_of(planner, self._journal.setup).comfortable

    async def _ask_planner(self, history: History) -> None:
        message = await self._messages.to_planner(history)
        advice = await self._planner.reconsider(message)
        if advice is not None:
            self._journal.add(events.Advised("planner", advice))

    async def _ask_user(self, history: History) -> None:
        problem = " ".join(str(problem) for problem in history.problems)
        question = Question(str(history.step or ""), problem)
        self._journal.add(events.Stuck(question))
        remedy, answers = await seek_remedy(self._user, self._plans.path, [question])
        if answers:
            self._journal.add(events.Told("; ".join(answers)))
        if remedy in ("go", "answer"):
            self._journal.add(events.Advised("user", ""))
        if remedy != "stop":
            return

        where = f"Step {history.step}" if history.step else "The plan"
        path = self._journal.setup.origin.display(self._plans.path)
        advice = f'Edit {path} and `planexec resume RUN`, or `planexec resume RUN --answer "..."`.'
        raise Stop(Status.UNDERSPECIFIED, f"{where} cannot be finished as it is written. {problem}", advice)


class StepLoop:
    def __init__(
        self,
        journal: Journal,
        plans: PlanStore,
        workspace: Workspace,
        executor: Executor,
        judge: Judge,
        replanning: Replanning,
        approval: Approval,
    ) -> None:
        self._journal = journal
        self._plans = plans
        self._workspace = workspace
        self._executor = executor
        self._judge = judge
        self._replanning = replanning
        self._follower = PlanFollower(journal, plans, workspace, executor, approval)

    async def run(self) -> Status:
        """Return once the whole plan is accepted. Any other ending raises Stop."""
        progress = self._journal.progress
        while True:
            if self._journal.stage is Stage.ROLL_BACK:
                await self._roll_back()
            await self._follower.catch_up()
            if self._journal.stage is Stage.ATTEMPT or self._journal.execution.questions:
                await self._attempt()
            if self._journal.stage is Stage.JUDGEMENT:
                await self._judge_attempt()

            if self._journal.words.unheard and progress.history(progress.current).problems:
                self._journal.add(events.Advised("user", ""))  # whatever has been tried, that is worth a try

            history = progress.history(progress.current)
            match next_action(history, self._journal.setup.settings):
                case Accept() if history.step is WHOLE_PLAN and self._journal.words.unheard:
                    self._journal.add(events.Retried(WHOLE_PLAN))
                case Accept() if history.step is WHOLE_PLAN:
                    return await status_of_accepted_work(self._journal, self._judge)
                case Accept():
                    await self._accept_step()
                case Retry():
                    self._journal.add(events.Retried(history.step))
                case AskForEvidence(problem):
                    self._journal.add(events.EvidenceAsked(problem))
                case Restart():
                    await self._restart()
                case Escalate(level):
                    await self._escalate(level)
                case AskPlanner():
                    await self._ask_planner(history)
                case GiveUp(reason):
                    await self._executor.pause()
                    self._journal.add(events.GaveUp(reason))
                    raise gave_up(history, reason)

    async def _roll_back(self) -> None:
        await self._executor.dismiss()  # first, so that nothing it has started writes afterwards
        await in_thread(self._workspace.roll_back, self._journal.progress.checkpoint)

    async def _attempt(self) -> None:
        unit = await self._current_unit()
        level = self._journal.progress.history(unit.step).escalation_level
        attempt = await self._executor.attempt(unit, self._journal.setup.models.executor_at(level))
        self._journal.add(events.Attempted(attempt))

    async def _judge_attempt(self) -> None:
        unit = await self._current_unit()
        if self._journal.progress.attempt is None:  # the last step has just passed
            objection = await self._executor.finish(unit, self._journal.setup.models.executor)
            if objection:
                self._journal.add(events.Attempted(objection))
        verdict = await self._judge.judge(unit, self._journal.progress.attempt)
        self._journal.add(events.Assessed(verdict))

    async def _accept_step(self) -> None:
        attempt = self._journal.progress.attempt
        assert attempt and attempt.step, "a step is accepted on an attempt"
        if attempt.outcome == "not_needed":
            unit = await self._current_unit()
            self._journal.add(events.NotNeeded(attempt.step, attempt.note, unit.files))
        elif attempt.outcome == "for_person":
            self._journal.add(events.LeftToPerson(attempt.step, attempt.note))
        self._journal.add(events.StepDone(attempt.step, self._journal.ledger.checkpoint))

    async def _restart(self) -> None:
        steps, checkpoint = await find_restart_point(self._journal, self._plans)
        self._journal.add(events.Restarted(steps, checkpoint))

    async def _escalate(self, level: int) -> None:
        steps, checkpoint = await find_restart_point(self._journal, self._plans)
        model = self._journal.setup.models.executor_at(level)
        self._journal.add(events.Escalated(str(model), steps, checkpoint, level))

    async def _ask_planner(self, history: History) -> None:
        await self._executor.pause()
        await self._replanning.resolve(history)

    async def _current_unit(self) -> WorkUnit:
        return await unit_for(self._journal.progress.current, self._journal.planning, self._plans)


def refuse_unreachable_requirement(setup: Setup) -> None:
    if setup.executes and setup.settings.require == "verified" and not setup.settings.evidence:
        cause = '`require = "verified"` cannot be met with `evidence = false`.'
        raise Invalid(cause, "Try `planexec resume RUN --evidence`, or `planexec resume RUN --require passed`.")


async def status_of_accepted_work(journal: Journal, judge: Judge) -> Status:
    """Return how far the checks vouch for the work, or stop the run if `require` asks for more."""
    if not await judge.has_work():
        return Status.NOTHING_TO_DO
    for dropped in journal.planning.dropped_unread:
        journal.note("amended-unread", f"an amendment that nobody read dropped {dropped}")

    required = journal.setup.settings.require
    weighed = journal.execution.weighed
    if not journal.planning.checks or weighed is None:
        if required:
            cause = f"`require` asks for {required}, and there was no check to run."
            raise Stop(Status.FAILED, cause, "The work is in place. Try `planexec resume RUN --verify COMMAND`.")
        return Status.UNVERIFIED
    if weighed.evidence and not weighed.doubts:
        return Status.VERIFIED
    if required == "verified":
        doubts = "; ".join(doubt.message for doubt in weighed.doubts)
        advice = (
            'The work is in place. Ask for what is missing with `planexec resume RUN --answer "..."`,'
            " or accept it with `planexec resume RUN --require passed`."
        )
        raise Stop(Status.FAILED, f"The checks passed, but `require` asks for verified, and {doubts}.", advice)
    return Status.PASSED


def gave_up(history: History, reason: str) -> Stop:
    if reason == "preexisting":
        command = next(problem.check.command for problem in history.problems if isinstance(problem, CheckFailed))
        cause = f"`{command}` fails as it did before the run, for reasons outside the plan, so no retry was paid for."
        return Stop(Status.FAILED, cause, "The work is in place. Mend that failure, then `planexec resume RUN`.")
    if reason == "reviews":
        cause = f"The review still finds serious problems after {MAX_REVIEWS} rounds."
        return Stop(Status.FAILED, cause, "See `planexec show RUN --diff`; `planexec resume RUN` allows more rounds.")

    where = f"Step {history.step} is not done" if history.step else "The plan is not done"
    sentences = [f"{where}, and its tries are used up.", *map(str, history.problems)]
    if history.advice:
        sentences.append(f"The plan was left as it is: {history.advice[:_LONGEST_ADVICE]}")
    advice = "See `planexec show RUN --diff`; then `planexec resume RUN --escalate MODEL` or `planexec undo RUN`."
    return Stop(Status.FAILED, " ".join(sentences), advice)


class PlanFollower:
    """Keeps a run and its plan's file in step with each other while it executes."""

    def __init__(
        self, state: RunState, plans: PlanStore, workspace: Workspace, executor: Executor, approval: Approval
    ) -> None:
        self._state = state
        self._plans = plans
        self._workspace = workspace
        self._executor = executor
        self._approval = approval
        self._fitted: Plan | None = None
        self._watched: PlanFiles | None = None
        self._ticked_during: ResponseId | None = None
        self._most_steps_done = 0
        self._edits_without_progress = 0

    async def catch_up(self) -> None:
        """Take up an edit or an amendment, and tick what has passed."""
        await self._take_up_edit()
        await self._fit_to_models()
        await self._require_approval()
        await self._watch_files()
        await self._tick()

    async def _take_up_edit(self) -> None:
        steps_done = len(self._state.progress.done)
        if steps_done > self._most_steps_done:
            self._most_steps_done = steps_done
            self._edits_without_progress = 0

        before = self._plans.plan
        await self._plans.take_up_edit(self._workspace)
        if self._plans.plan is not before:
            self._edits_without_progress += 1
        if self._edits_without_progress > _MOST_EDITS_WITHOUT_PROGRESS:
            cause = f"{self._plans.path} keeps changing, and the work gets no further."
            advice = "If a check or a hook rewrites it, stop that. Then `planexec resume RUN`."
            raise Stop(Status.UNDERSPECIFIED, cause, advice)

    async def _fit_to_models(self) -> None:
        if self._plans.plan is not self._fitted:
            await fit_plan_to_models(self._state.setup, self._plans)
            self._fitted = self._plans.plan

    async def _require_approval(self) -> None:
        if self._state.planning.is_approved:
            return
        await self._executor.pause()
        if not await self._approval.obtain():
            advice = f"Read {self._plans.path}, then `planexec resume RUN` (with --yes where nobody can approve)."
            raise Stop(Status.UNDERSPECIFIED, "The planner has amended the plan, which is not approved yet.", advice)

    async def _watch_files(self) -> None:
        """Watch the plan, and the files that it names or the run has written, even those that git ignores."""
        files = await self._plans.files()
        if files is self._watched:
            return
        self._watched = files
        planned = {target.path for target in files.targets if target.required}
        watched = planned.union(self._plans.paths_in_tree, self._state.ledger.own_files)
        listing = _listing_of(files.targets, self._plans.paths_in_tree, self._workspace.project.root)
        await in_thread(self._workspace.tracker.follow_plan, listing, watched)

    async def _tick(self) -> None:
        """Tick at the first and the last report of a response, since each time means parsing the whole plan."""
        response = self._executor.unfinished_response
        if response is not None and response == self._ticked_during:
            return
        self._ticked_during = response
        await tick_steps(self._state, self._plans, self._workspace, has_passed=False)


def _listing_of(targets: Sequence[Target], plan_files: Sequence[str], root: Path) -> Listing:
    """Return the files that the plan says are to change or, if it says so of none, all that it names."""
    listed = [target for target in targets if target.required] or targets
    deleted = {target.path for target in targets if target.mention.intent == "delete"}
    created = {target.path for target in targets if target.mention.intent == "create"}
    return Listing(
        files=frozenset(target.path for target in listed),
        folders=frozenset(deleted | {path for path in created if not (root / path).exists()}),
        endings=tuple(f"/{target.path}" for target in listed if not target.is_placed),
        plan_files=frozenset(plan_files),
    )
