"""The policy on retries, as a table."""

import pytest

from planexec.config.schema import Settings
from planexec.results import Check, Finding
from planexec.store.progress import History
from planexec.work import (
    WHOLE_PLAN,
    Blocked,
    CheckCannotRun,
    CheckFailed,
    FilesUntouched,
    HollowTests,
    NotReported,
    ReviewFailed,
)
from planexec.workflow.decision import Accept, AskForEvidence, AskPlanner, Escalate, GiveUp, Restart, Retry, next_action

FAILS = CheckFailed(Check("pytest", 1, "", 0.1))
FAILED_BEFORE = CheckFailed(Check("make lint", 1, "", 0.1, preexisting=True))
CANNOT_RUN = CheckCannotRun(Check("pytset", 127, "", 0.1), "pytset is not on PATH")
BLOCKED = Blocked("There is no such table.")
REVIEW = ReviewFailed((Finding("error", "review-high", None, "It leaks."),))
HOLLOW = HollowTests(("test_a.py",))
LADDER = ("sonnet", "opus")


def step(*problems, failures=1, **more):
    return History(2, problems, failures, **more)


def whole(*problems, failures=1, **more):
    return History(WHOLE_PLAN, problems, failures, **more)


TABLE = {
    "no problem": (step(failures=0), 2, (), Accept()),
    "no problem after every try is spent": (step(failures=9, escalation_level=2), 0, LADDER, Accept()),
    "first failure": (step(FAILS), 2, LADDER, Retry()),
    "the last retry starts afresh": (step(FAILS, failures=2), 2, LADDER, Restart()),
    "a single retry starts afresh": (step(FAILS), 1, LADDER, Restart()),
    "retries used up": (step(FAILS, failures=3), 2, LADDER, Escalate(1)),
    "no retries": (step(FAILS), 0, LADDER, Escalate(1)),
    "a stronger model has retries of its own": (step(FAILS, escalation_level=1), 2, LADDER, Retry()),
    "the next model up": (step(FAILS, failures=3, escalation_level=1), 2, LADDER, Escalate(2)),
    "the top of the ladder": (step(FAILS, failures=3, escalation_level=2), 2, LADDER, GiveUp("tries")),
    "no ladder": (step(FAILS, failures=3), 2, (), GiveUp("tries")),
    "a resume buys a try even with no retries": (step(FAILS, failures=0), 0, (), Retry()),
    "fewer retries than have been made": (step(FAILS, failures=5), 1, (), GiveUp("tries")),
    "silence is a failure like any other": (step(NotReported(2)), 2, (), Retry()),
    "blocked": (step(BLOCKED), 2, LADDER, AskPlanner()),
    "a check that cannot run": (step(CANNOT_RUN), 2, LADDER, AskPlanner()),
    "that beside a failure": (whole(FAILS, CANNOT_RUN), 2, LADDER, AskPlanner()),
    "blocked, but the plan stands": (step(BLOCKED, advice="Use users."), 2, LADDER, Retry()),
    "the same with no retries": (step(BLOCKED, advice="Use users."), 0, LADDER, Escalate(1)),
    "a check that no model passes": (step(FAILS, can_ask_planner=True), 0, (), AskPlanner()),
    "the ladder comes before the planner": (step(FAILS, can_ask_planner=True), 0, LADDER, Escalate(1)),
    "the planner has blamed the work": (step(FAILS, can_ask_planner=True, advice="No."), 0, (), GiveUp("tries")),
    "silence is not the plan's fault": (step(NotReported(2), can_ask_planner=True), 0, (), GiveUp("tries")),
    "nor is a final check": (whole(FAILS, can_ask_planner=True), 0, (), GiveUp("tries")),
    "an old failure": (whole(FAILED_BEFORE), 2, LADDER, GiveUp("preexisting")),
    "an old failure beside a new problem": (whole(FAILED_BEFORE, FilesUntouched(("a",))), 2, (), Retry()),
    "hollow tests": (whole(failures=0, hollow_tests=HOLLOW), 2, LADDER, AskForEvidence(HOLLOW)),
    "hollow tests with every try spent": (whole(failures=9, hollow_tests=HOLLOW), 0, (), AskForEvidence(HOLLOW)),
    "hollow tests again": (whole(hollow_tests=HOLLOW, was_asked_for_evidence=True), 2, LADDER, Accept()),
    "a review spends no retry": (whole(REVIEW, failures=0, failed_reviews=2), 0, (), Retry()),
    "the third review": (whole(REVIEW, failures=0, failed_reviews=3), 2, LADDER, GiveUp("reviews")),
}


@pytest.mark.parametrize(("history", "retries", "escalate", "expected"), TABLE.values(), ids=TABLE)
def test_next_action(history, retries, escalate, expected):
    assert next_action(history, Settings(retries=retries, escalate=escalate)) == expected
