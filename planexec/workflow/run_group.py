"""What the runs of one command share."""

import anyio
from msgspec import Struct, field

from planexec.claude.context import Extras
from planexec.claude.outage import Reachability
from planexec.results import Model
from planexec.user import User
from planexec.workflow.budget import SharedBudget


class Account(Struct):
    """What Claude Code has said about the user's set-up. The first run asks, and the others are spared it."""

    models: dict[str, Model] = {}
    payer: str = ""
    extras: Extras = field(default_factory=Extras)
    reachability: Reachability = field(default_factory=Reachability)
    asking: anyio.Lock = field(default_factory=anyio.Lock)


class RunGroup(Struct, frozen=True):
    user: User
    budget: SharedBudget
    account: Account = field(default_factory=Account)
    pausable: dict[str, anyio.CancelScope] = {}
    """By a run's id, what to cancel in order to pause it."""
