"""What the runs of one command share."""

from dataclasses import dataclass, field

import anyio

from planexec.claude.outage import Reachability
from planexec.claude.probe import Extras
from planexec.results import Model
from planexec.user import User
from planexec.workflow.budget import SharedBudget


@dataclass
class Account:
    """What Claude Code has said about the user's set-up. The first run asks, and the others are spared it."""

    models: dict[str, Model] = field(default_factory=dict)
    payer: str = ""
    extras: Extras = field(default_factory=Extras)
    reachability: Reachability = field(default_factory=Reachability)
    asking: anyio.Lock = field(default_factory=anyio.Lock)


@dataclass(frozen=True)
class RunGroup:
    user: User
    budget: SharedBudget
    account: Account = field(default_factory=Account)
    pausable: dict[str, anyio.CancelScope] = field(default_factory=dict)
    """By a run's id, what to cancel in order to pause it."""
