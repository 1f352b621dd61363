"""When the plan is what is wrong: the planner amends it, or else the user does."""

from planexec import events
from planexec.cost.sizing import estimate_tokens
from planexec.errors import Status, Stop
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.store.state.progress import History
from planexec.user import User, seek_remedy
from planexec.work import Blocked
from planexec.workflow.execution.messages import Messages
from planexec.workflow.planning.planner import Planner
from planexec.workflow.shared.plan_size import room_of
from planexec.workflow.shared.plan_store import PlanStore


class Replanning:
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
        if execution.answer:
            self._journal.add(events.Advised("user", execution.answer))
        elif history.can_ask_planner and self._fits_the_planner():
            await self._ask_planner(history)
        elif is_blocked and execution.was_resumed_when_stuck:
            # The user has seen why it was blocked, and may have removed the cause.
            self._journal.add(events.Advised("user", ""))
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
        if remedy in ("go", "answer"):
            self._journal.add(events.Advised("user", "; ".join(answers)))
        if remedy != "stop":
            return

        where = f"Step {history.step}" if history.step else "The plan"
        path = self._journal.setup.origin.display(self._plans.path)
        advice = f'Edit {path} and `planexec resume RUN`, or `planexec resume RUN --answer "..."`.'
        raise Stop(Status.UNDERSPECIFIED, f"{where} cannot be finished as it is written. {problem}", advice)
