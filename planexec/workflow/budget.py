"""Whether the next request may go: the user's budget, the team's policy, and rate limits."""

import time
from collections.abc import Mapping

import anyio

from planexec import events
from planexec.claude import faults
from planexec.claude.faults import RateLimited, SpendCapReached
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.policy.rules import Rules
from planexec.project import Project
from planexec.results import Model
from planexec.store import audit, spending
from planexec.store.journal import Journal
from planexec.store.state import RunState

DEFAULT_BUDGET_USD = 20.0
"""For each plan. It counts what is spent at known prices."""

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 900.0
_LOOK_AT_THE_CLOCK_SECONDS = 10.0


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


class TeamPolicy:
    """The team's rules as they apply to one run, and that run's lines in the audit log."""

    def __init__(self, state: RunState, spent_this_month: Mapping[str, float]) -> None:
        self._state = state
        self._spent_this_month = spent_this_month
        self._environment = claude_files.environment(state.setup.origin)
        self._last_started: tuple[str, str] | None = None

    @property
    def rules(self) -> Rules:
        return Rules.of(self._state.setup.settings, self._environment, self._spent_this_month)

    def record_refusal(self, model: Model, reason: str) -> None:
        self._log(audit.Entry(event="deny", model=model.id, session=self._state.folder.id, reason=reason))

    def on_event(self, event: events.Event) -> None:
        """Log each change of model."""
        match event:
            case events.PhaseBegan(phase, str(model)) if (phase, model) != self._last_started:
                self._last_started = (phase, model)
                self._log(audit.Entry(event="started", model=model, session=event.run, reason=phase))
            case events.Switched():
                self._log(audit.Entry(event="switched", model=event.target, previous=event.source, session=event.run))

    def _log(self, entry: audit.Entry) -> None:
        audit.add(self._state.setup.origin, entry)


class RunBudget:
    def __init__(self, state: RunState, shared: SharedBudget, policy: TeamPolicy) -> None:
        self._state = state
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
        settings = self._setup.settings
        if settings.budget is None and self._state.spent_usd >= DEFAULT_BUDGET_USD:
            return faults.over_budget(DEFAULT_BUDGET_USD, self._state.spent_usd)
        if settings.stated_budget and self._shared.spent >= settings.stated_budget:
            return faults.over_budget(settings.stated_budget, self._shared.spent)
        return self._shared.halt

    def left(self) -> float | None:
        """Return what is left of a stated budget. Told of the default one, Claude Code would add it to each prompt."""
        budget = self._setup.settings.stated_budget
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


class LimitWaiter:
    """`wait`: sits out a rate or usage limit, with no session open and nothing spent."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waited = 0.0
        self._pause = _FIRST_PAUSE_SECONDS
        """For a limit that has no stated end, or outlasts it. A request that is refused costs nothing."""

    async def sit_out(self, limit: RateLimited) -> bool:
        """Wait until it is worth trying again. Return False at once if the settings do not allow that."""
        settings = self._journal.setup.settings
        if not settings.wait:
            return False
        now = time.time()
        if isinstance(limit, SpendCapReached) and not _has_end_in_sight(limit, now):
            self._journal.note("wait-hours", "the spend limit has no end in sight, so it is not waited for")
            return False
        until = max(limit.resets_at or 0.0, now + self._pause)
        if self._waited + until - now > settings.wait_hours * 3600:
            self._journal.note("wait-hours", f"the limit outlasts `wait-hours` ({settings.wait_hours:g})")
            return False

        self._waited += until - now
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._journal.add(events.PhaseBegan("wait"))
        self._journal.add(events.WaitingForLimit(until))
        while time.time() < until:  # a timer would stand still while a laptop sleeps
            await anyio.sleep(min(until - time.time(), _LOOK_AT_THE_CLOCK_SECONDS))
        return True


def _has_end_in_sight(cap: SpendCapReached, now: float) -> bool:
    """Say whether the cap's stated end is still to come, or has only just passed. It may otherwise last a month."""
    return cap.resets_at is not None and now < cap.resets_at + _LONGEST_PAUSE_SECONDS
