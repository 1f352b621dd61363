"""Whether the next request may go: the user's budget, the team's monthly one, and rate limits."""

import time

import anyio

from planexec import events
from planexec.claude import faults
from planexec.errors import Status, Stop
from planexec.project import Project
from planexec.results import Model
from planexec.store import spending
from planexec.store.state.run_state import RunState
from planexec.workflow.shared.team_policy import TeamPolicy


class SharedBudget:
    """What all the runs of one command have spent, and the rate limit that holds them all back."""

    def __init__(self, project: Project, spent: float = 0.0) -> None:
        self.spent = spent
        self.spent_this_month = spending.this_month(project)
        self.halt: Stop | None = None
        """A rate limit too long to wait for. It stops every run at its next request."""
        self._project = project
        self._held_until = 0.0

    def charge(self, model: str, usd: float) -> None:
        spending.add(self._project, model, usd)
        self.spent += usd
        self.spent_this_month[model] += usd

    def hold_back(self, seconds: float) -> None:
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def wait_out_rate_limit(self) -> None:
        while time.monotonic() < self._held_until:
            await anyio.sleep(self._held_until - time.monotonic())


class RunBudget:
    def __init__(self, state: RunState, shared: SharedBudget, policy: TeamPolicy) -> None:
        self._setup = state.setup
        self._shared = shared
        self._policy = policy

    async def clear_to_spend(self, model: Model) -> Stop | None:
        """Wait out a shared rate limit, and return a reason to stop if a budget is used up."""
        rules = self._policy.rules
        reason = rules.against_spending(rules.identify(model))
        if reason:
            self._policy.record_refusal(model, reason)
            advice = "See `planexec policy allow`, then `planexec resume RUN`."
            return Stop(Status.REFUSED, f"Policy: {reason}.", advice)
        await self._shared.wait_out_rate_limit()
        budget = self._setup.settings.budget
        if budget is not None and self._shared.spent >= budget:
            return faults.over_budget(budget, self._shared.spent)
        return self._shared.halt

    def left(self) -> float | None:
        budget = self._setup.settings.budget
        if budget is None:
            return None
        return budget - self._shared.spent

    def hold_back(self, seconds: float) -> None:
        self._shared.hold_back(seconds)

    def on_event(self, event: events.Event) -> None:
        """Charge each response to the name by which the policy knows its model."""
        if not isinstance(event, events.Spent) or event.usd is None:
            return
        name = self._policy.rules.name_to_charge(event.named, self._setup.models)
        self._shared.charge(name, event.usd)
