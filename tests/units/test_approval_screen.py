"""What a person reads before approving a plan."""

from pathlib import Path

import anyio
import pytest
from journals import journal_of

from planexec import events
from planexec.results import Estimate, Quote, Tokens
from planexec.ui import terminal_user
from planexec.ui.live import LiveView
from planexec.user import Go, Proposal

QUOTE = Quote(
    context_tokens=120_000,
    cache_warm=True,
    requests=45,
    estimates=(
        Estimate("stay", 0.0, 0.25, None, fits=True),
        Estimate("switch", 0.3, 0.41, None, fits=False),
        Estimate("handoff", 0.0433, 0.0963, 2, fits=True),
    ),
    route="handoff",
    reason="asked for",
)
PROPOSAL = Proposal(Path("plan.md"), "# Plan", (), QUOTE, "haiku", ("make one", "make two"))


@pytest.fixture
def approve(monkeypatch, capsys):
    """Return a function that presses some keys at the approval, and returns the decision and the screen."""

    def press(*keys, view=None):
        remaining = iter(keys)

        async def choose(*_):
            return next(remaining)

        monkeypatch.setattr(terminal_user, "choose", choose)
        user = terminal_user.TerminalUser(view or LiveView())
        decision = anyio.run(user.approve, PROPOSAL)
        return decision, capsys.readouterr().err

    return press


def test_the_plans_checks_are_listed_under_what_approval_lets_them_do(approve):
    _, screen = approve("g")
    assert screen.endswith("with no sandbox:\n  make one\n  make two\n")


def test_the_quote_fits_in_80_columns(approve):
    _, screen = approve("g")
    assert max(len(line.rstrip()) for line in screen.splitlines() if "$" in line) <= 80


def test_what_planning_has_cost_is_shown(approve):
    view = LiveView()
    spent = events.Spent(
        phase="plan", model="opus", named="opus", speaker="main", requests=1, tokens=Tokens(), usd=0.25
    )
    journal_of(spent, view=view)

    _, screen = approve("g", view=view)
    assert "Spent so far: $0.25." in screen


def test_help_leads_back_to_the_menu(approve):
    decision, screen = approve("?", "g")
    assert "Opens the plan in your editor" in screen
    assert decision == Go()
