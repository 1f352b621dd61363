"""The team's policy, as pure functions. Each `against_` method returns the reason for a refusal, or None."""

from collections.abc import Mapping
from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from planexec.config.schema import Policy, Settings
from planexec.cost.money import dollars
from planexec.names import same_model
from planexec.policy.identity import Identity, identify, pinned_aliases
from planexec.results import Model, Models


class SwitchDecision(NamedTuple):
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""


class Rules(Struct, frozen=True):
    policy: Policy
    model_aliases: Mapping[str, str]
    """The model that each opaque name stands for."""
    spent_this_month: Mapping[str, float]
    today: date

    @classmethod
    def of(cls, settings: Settings, environment: Mapping[str, str], spent_this_month: Mapping[str, float]) -> "Rules":
        """Return today's rules. `environment` is Claude Code's, whose variables may point an alias at any model."""
        model_aliases = pinned_aliases(environment) | settings.model_aliases
        return cls(settings.policy or Policy(), model_aliases, spent_this_month, date.today())

    def identify(self, model: Model) -> Identity:
        return identify(model.id, model.name, self.model_aliases)

    def name_to_charge(self, model_id: str, models: Models) -> str:
        """Return the name under which the monthly budgets count what one of a run's models spends."""
        for _, model in models.roles:
            if model.id == model_id:
                return self.identify(model).known_as or model_id
        return model_id

    def is_waived(self, model: Identity) -> bool:
        """Return whether an exception that has not yet expired covers the model."""
        waived = [waiver.model for waiver in self.policy.exceptions if waiver.until >= self.today]
        return model.is_among(waived)

    def against_model(self, model: Identity) -> str | None:
        """Refuse a model that the team does not list, or that has used up its monthly budget."""
        allowed = self.policy.models
        if allowed is None or model.is_among(allowed) or self.is_waived(model):
            return self.against_spending(model)
        listed = ", ".join(allowed) or "none"
        return f"{model.id} is not among the team's models ({listed})"

    def against_spending(self, model: Identity) -> str | None:
        """Refuse a model that has used up its monthly budget."""
        if self.is_waived(model):
            return None
        for name, limit in self.policy.monthly_usd.items():
            if not model.is_a(name):
                continue
            spent = self._spent_on(name)
            if spent >= limit:
                return f"{name} has used {dollars(spent)} of its monthly {dollars(limit)}"
        return None

    def against_pair(self, one: Identity, other: Identity) -> str | None:
        """Refuse two models that the team does not list as a pair, in either order."""
        pairs = self.policy.pairs
        if pairs is None or same_model(one.id, other.id):
            return None
        if self.is_waived(one) or self.is_waived(other):
            return None
        for first, second in pairs:
            if one.is_a(first) and other.is_a(second):
                return None
            if one.is_a(second) and other.is_a(first):
                return None
        listed = ", ".join("/".join(pair) for pair in pairs) or "none"
        return f"{one.id} and {other.id} are not one of the team's pairs ({listed})"

    def against_fee(self, usd: float | None) -> str | None:
        """Refuse a switch that is known to cost more than the team's ceiling."""
        ceiling = self.policy.max_switch_usd
        if ceiling is None or usd is None or usd <= ceiling:
            return None
        return f"the switch costs {dollars(usd)}, over the team's ceiling of {dollars(ceiling)}"

    def against_models(self, models: Models) -> tuple[Model, str] | None:
        """Return the first of a run's models that the policy refuses, and why."""
        for role, model in models.roles:
            reason = self.against_model(self.identify(model))
            if reason:
                return model, f"{reason}, so it cannot be `{role}`"
        if models.planner:
            reason = self.against_pair(self.identify(models.planner), self.identify(models.executor))
            if reason:
                return models.executor, reason
        return None

    def on_switch(self, source: Identity, target: Identity, usd: float | None, *, can_ask: bool) -> SwitchDecision:
        """Decide whether a session may switch from one model to another, for a fee of `usd`."""
        model_refusal = self.against_model(target)
        if model_refusal:
            return SwitchDecision("deny", model_refusal)
        if self.against_model(source):
            # A session that is outside the policy must be able to come back, whatever the pair and the fee.
            return SwitchDecision("allow")

        pair_refusal = self.against_pair(source, target)
        if pair_refusal:
            return SwitchDecision("deny", pair_refusal)

        fee_refusal = self.against_fee(usd)
        if not fee_refusal:
            return SwitchDecision("allow")
        if can_ask:
            return SwitchDecision("ask", fee_refusal)
        return SwitchDecision("deny", fee_refusal)

    def guidance(self, model: Identity) -> str:
        """Return all that the team wants this model to be told."""
        texts = [text for name, text in self.policy.guidance.items() if model.is_a(name)]
        return "\n\n".join(texts)

    def _spent_on(self, name: str) -> float:
        """Return this month's dollars for all the models that `name` covers."""
        total = 0.0
        for model, usd in self.spent_this_month.items():
            if identify(model, None, self.model_aliases).is_a(name):
                total += usd
        return total
