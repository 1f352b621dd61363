"""The team's policy, as pure functions. Each returns the reason for a refusal, or None."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from planexec.config.schema import Policy
from planexec.cost.money import dollars
from planexec.names import same_model
from planexec.policy.clearance import Identity, identify
from planexec.results import Cast, Model


class Ruling(NamedTuple):
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""


@dataclass(frozen=True)
class Rules:
    policy: Policy
    behind: Mapping[str, str]
    spent_this_month: Mapping[str, float]
    today: date

    def is_waived(self, model: Identity) -> bool:
        return model.is_among(waiver.model for waiver in self.policy.exceptions if waiver.until >= self.today)

    def against_model(self, model: Identity) -> str | None:
        cleared = self.policy.models
        if cleared is not None and not model.is_among(cleared) and not self.is_waived(model):
            return f"{model.id} is not among the team's models ({', '.join(cleared) or 'none'})"
        return self.against_spending(model)

    def against_spending(self, model: Identity) -> str | None:
        for name, limit in self.policy.monthly_usd.items():
            charges = self.spent_this_month.items()
            spent = sum(usd for charged, usd in charges if identify(charged, None, self.behind).is_a(name))
            if model.is_a(name) and spent >= limit and not self.is_waived(model):
                return f"{name} has used {dollars(spent)} of its monthly {dollars(limit)}"
        return None

    def against_pair(self, one: Identity, other: Identity) -> str | None:
        pairs = self.policy.pairs
        if pairs is None or same_model(one.id, other.id) or self.is_waived(one) or self.is_waived(other):
            return None
        if any((one.is_a(a) and other.is_a(b)) or (one.is_a(b) and other.is_a(a)) for a, b in pairs):
            return None
        listed = ", ".join("/".join(pair) for pair in pairs) or "none"
        return f"{one.id} and {other.id} are not one of the team's pairs ({listed})"

    def against_fee(self, usd: float | None) -> str | None:
        ceiling = self.policy.max_switch_usd
        if ceiling is not None and usd is not None and usd > ceiling:
            return f"the switch costs {dollars(usd)}, over the team's ceiling of {dollars(ceiling)}"
        return None

    def identify(self, model: Model) -> Identity:
        return identify(model.id, model.name, self.behind)

    def against_cast(self, cast: Cast) -> tuple[Model, str] | None:
        for role, model in cast.roles:
            if reason := self.against_model(self.identify(model)):
                return model, f"{reason}, so it cannot be `{role}`"
        if cast.planner and (reason := self.against_pair(self.identify(cast.planner), self.identify(cast.executor))):
            return cast.executor, reason
        return None

    def on_switch(self, source: Identity, target: Identity, usd: float | None, *, can_ask: bool) -> Ruling:
        if reason := self.against_model(target):
            return Ruling("deny", reason)
        # A session that has landed outside the policy must be able to come back, by any road.
        if self.against_model(source):
            return Ruling("allow")
        if reason := self.against_pair(source, target):
            return Ruling("deny", reason)
        if reason := self.against_fee(usd):
            return Ruling("ask" if can_ask else "deny", reason)
        return Ruling("allow")

    def guidance(self, model: Identity) -> str:
        return "\n\n".join(text for name, text in self.policy.guidance.items() if model.is_a(name))
