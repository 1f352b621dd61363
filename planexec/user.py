"""Whoever a run turns to when it needs a decision."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from planexec.config.schema import Via
from planexec.results import Finding, Question, Quote


class Proposal(Struct, frozen=True):
    """A plan awaiting approval. The file is read again afterwards, so editing it is a way to answer."""

    path: Path
    text: str
    findings: tuple[Finding, ...]
    quote: Quote
    executor: str
    commands: tuple[str, ...]
    """The plan's own verification commands, which `Go` approves too."""
    reply: str = ""
    """What the planner said to the last `Revise`, if it left the plan as it was."""


class Go(Struct, frozen=True):
    """Execute the plan as it now stands on disk."""


class Revise(Struct, frozen=True):
    feedback: str


class Change(Struct, frozen=True):
    """Propose again, after an edit or with another executor or route."""

    exec: str | None = None
    via: Via | None = None


class Save(Struct, frozen=True):
    """Keep the plan, and stop."""


class Allow(Struct, frozen=True):
    """Run a command outside the sandbox."""

    for_run: bool = False
    """Also those like it, until the run ends."""


class Refuse(Struct, frozen=True):
    reason: str = ""
    """For the model."""


class Pause(Struct, frozen=True):
    """A run that the user has interrupted."""

    diff: str
    can_restart: bool


class Steer(Struct, frozen=True):
    action: Literal["go", "restart", "stop"]
    """`restart` takes back the step in hand, and gives it to a fresh session."""
    words: str = ""


Decision = Go | Revise | Change | Save
Remedy = Literal["answer", "edited", "go", "stop"]


class User:
    """Nobody: every question goes unanswered, and every request is declined. Subclasses ask someone."""

    present = False
    """Whether questions can be put."""
    approves = False
    """Whether `approve` gives a real decision."""

    async def trust(self, items: Sequence[str]) -> bool:
        return False

    async def approve(self, proposal: Proposal) -> Decision:
        return Save()

    async def approve_commands(self, commands: Sequence[str]) -> bool:
        return False

    async def permit(self, call: str, reason: str) -> bool:
        return False

    async def permit_unconfined(self, command: str, reason: str, rules: Sequence[str]) -> Allow | Refuse:
        """Decide on a command that is to run outside the sandbox. `rules` say which commands are like it."""
        if await self.permit(f"Bash({command})", reason):
            return Allow()
        return Refuse()

    async def answer(self, questions: Sequence[Question]) -> list[str] | None:
        return None

    async def remedy(self, plan: Path, questions: Sequence[Question]) -> Remedy:
        """What to do about a plan that did not pass its check."""
        return "stop"

    async def steer(self, pause: Pause) -> Steer:
        return Steer("stop")


async def seek_remedy(user: User, plan: Path, questions: Sequence[Question]) -> tuple[Remedy, list[str]]:
    """Ask what is to be done about a plan's open questions. The remedy is `answer` only if there are answers."""
    remedy = await user.remedy(plan, questions)
    if remedy != "answer":
        return remedy, []
    answers = await user.answer(questions)
    return ("answer", answers) if answers else ("stop", [])
