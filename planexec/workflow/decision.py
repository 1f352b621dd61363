"""What happens after a verdict. This is the whole policy on retries, and it is pure."""

from typing import Literal

from msgspec import Struct

from planexec.config.schema import Settings
from planexec.store.progress import History
from planexec.work import WHOLE_PLAN, Blocked, CheckCannotRun, CheckFailed, HollowTests, Problem, ReviewFailed

MAX_REVIEWS = 3


class Accept(Struct, frozen=True):
    """The unit is done."""


class Retry(Struct, frozen=True):
    """The same model tries again, in its session and on top of its work."""


class AskForEvidence(Struct, frozen=True):
    """The same, though nothing has failed: it costs no retry, and happens once a run."""

    problem: HollowTests


class Restart(Struct, frozen=True):
    """The same model tries again, in a fresh session and from the checkpoint before the unit."""


class Escalate(Struct, frozen=True):
    """The same, with a stronger model: level 1 is the first of `escalate`."""

    level: int


class AskPlanner(Struct, frozen=True):
    """The plan may be what is wrong. With no planner to ask, it is the user's to mend."""


class GiveUp(Struct, frozen=True):
    reason: Literal["tries", "reviews", "preexisting"]


Action = Accept | Retry | AskForEvidence | Restart | Escalate | AskPlanner | GiveUp


def next_action(history: History, settings: Settings) -> Action:
    """Decide what to do about a unit of work, given its latest verdict and what was tried before."""
    problems = history.problems
    if not problems and history.hollow_tests and not history.was_asked_for_evidence:
        return AskForEvidence(history.hollow_tests)
    if not problems:
        return Accept()
    if all(map(is_preexisting, problems)):
        return GiveUp("preexisting")
    if any(map(_is_the_plans_fault, problems)) and history.advice is None:
        return AskPlanner()
    if any(isinstance(problem, ReviewFailed) for problem in problems):
        if history.failed_reviews < MAX_REVIEWS:
            return Retry()
        return GiveUp("reviews")

    has_new_round = history.failures == 0
    if has_new_round or history.failures < settings.retries:
        return Retry()
    if history.failures == settings.retries:
        return Restart()
    if history.escalation_level < len(settings.escalate):
        return Escalate(history.escalation_level + 1)
    may_need_a_plan = history.is_planless or _fails_its_own_check(history)  # perhaps no model could pass that check
    if may_need_a_plan and history.can_ask_planner and history.advice is None:
        return AskPlanner()
    return GiveUp("tries")


def is_preexisting(problem: Problem) -> bool:
    return isinstance(problem, CheckFailed) and problem.check.preexisting


def _is_the_plans_fault(problem: Problem) -> bool:
    return isinstance(problem, Blocked | CheckCannotRun)


def _fails_its_own_check(history: History) -> bool:
    return history.step is not WHOLE_PLAN and any(isinstance(problem, CheckFailed) for problem in history.problems)
