"""When an executor's session has grown so long that a fresh one would be cheaper."""

from planexec.claude.session import Session
from planexec.cost.forecast import STEP_MARGIN, fresh_session_pays, is_near_a_limit
from planexec.cost.prices import Prices
from planexec.cost.sizing import size_up
from planexec.plans.targets import Target, files_to_change
from planexec.plans.tree import Tree
from planexec.results import Model
from planexec.store.journal import Journal
from planexec.workflow.shared.plan_store import PlanStore


class SessionLength:
    def __init__(self, journal: Journal, plans: PlanStore) -> None:
        self._journal = journal
        self._plans = plans
        self._prices = Prices(journal.setup.settings.models)
        self._targets: list[Target] = []
        self._first_context: int | None = None
        self._first_checkpoint = 0

    async def begin_session(self) -> None:
        self._targets = (await self._plans.files()).targets
        self._first_context = None
        self._first_checkpoint = self._journal.ledger.checkpoint

    async def should_end_between_steps(self, session: Session, model: Model) -> bool:
        """Say whether the open steps are forecast to cost less if a fresh session takes the next one."""
        self._targets = (await self._plans.files()).targets
        return self._pays_to_leave(model, session.tokens)

    def should_end_within_step(self, model: Model, context: int) -> bool:
        """Say whether to hand over at once, because the next request nears a dearer tier or the end of the window."""
        self._first_context = self._first_context or context
        pricing = self._prices.pricing(model.id)
        # A session must get somewhere before it is left, or a large plan would be handed on for ever.
        has_edited = self._journal.ledger.has_executor_edited_since(self._first_checkpoint)
        least_growth = STEP_MARGIN if has_edited else 8 * STEP_MARGIN
        if not is_near_a_limit(pricing, context) or context - self._first_context < least_growth:
            return False
        return self._pays_to_leave(model, context)

    def _pays_to_leave(self, model: Model, context: int) -> bool:
        edited = self._journal.ledger.worked_on
        files = [path for path in files_to_change(self._targets) if path not in edited]
        begun = {target.step for target in self._targets if target.path in edited}
        steps = [
            step for step in self._journal.progress.open_steps if step.number not in begun and self._plans.plan.steps
        ]
        pricing = self._prices.pricing(model.id)
        is_finishing = not (files or steps) and bool(self._targets or self._plans.plan.steps)
        if is_finishing and pricing.fits(context + STEP_MARGIN):
            return False
        first = self._journal.planning.first_request
        tree = Tree(self._journal.setup.project)
        work = size_up(self._plans.plan, tree, len(steps), files, first.tokens.prompt if first else None, False)
        return fresh_session_pays(pricing, work, context)
