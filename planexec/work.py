"""What an executor did with a piece of work, and what may be wrong with it."""

from typing import Literal

from msgspec import Struct

from planexec.results import Check, Finding, Ruling

WHOLE_PLAN = None
"""In the place of a step's number: the work that is left when every step is done, to pass the final checks."""
StepNumber = int | None

StepState = Literal["open", "done", "ticked", "skipped"]
Outcome = Literal["done", "not_needed", "for_person", "blocked", "unreported"]


class ScopedStep(Struct, frozen=True):
    """A step of the plan, and where it stands when the plan is read."""

    number: int
    title: str
    name: str
    """Follows the step through edits of the plan."""
    digest: str
    """Changes when its text does."""
    state: StepState
    """`done` is by a run, `ticked` is by the plan's author, and `skipped` is outside `--steps`."""


class Attempt(Struct, frozen=True, kw_only=True):
    """An executor's work on one unit, up to its report or the end of its turn."""

    step: StepNumber
    model: str
    outcome: Outcome
    note: str = ""
    checkpoints: tuple[int, int] | None = None
    """Where the unit's work starts, and where it stood at the report."""
    shares_checkpoint: bool = False
    """It was reported right after the step before it, with no edit between them."""


class _Problem(Struct, frozen=True, tag=True, tag_field="problem"):
    @property
    def kind(self) -> str:
        return type(self).__name__


class CheckFailed(_Problem, frozen=True):
    check: Check

    def __str__(self) -> str:
        if self.check.exit_code is None:
            return f"`{self.check.command}` ran out of time."
        if self.check.ran_no_tests:
            return f"`{self.check.command}` ran no test."
        return f"`{self.check.command}` failed with exit code {self.check.exit_code}."


class CheckCannotRun(_Problem, frozen=True):
    """One of the plan's checks that no change to the code could make pass."""

    check: Check
    reason: str

    def __str__(self) -> str:
        return f"The plan's check `{self.check.command}` cannot run: {self.reason}."


class Blocked(_Problem, frozen=True):
    note: str

    def __str__(self) -> str:
        return f"The executor is blocked: {self.note or 'it gave no reason.'}"


class NotReported(_Problem, frozen=True):
    step: int

    def __str__(self) -> str:
        return f"Step {self.step} was not reported."


class NothingChanged(_Problem, frozen=True):
    def __str__(self) -> str:
        return "No file was changed."


class FilesUntouched(_Problem, frozen=True):
    paths: tuple[str, ...]

    def __str__(self) -> str:
        return f"Planned files were left untouched: {', '.join(self.paths)}."


class ChangedTestsRefused(_Problem, frozen=True):
    """The old tests fail on the new code, and the judge does not accept what was done to them."""

    ruling: Ruling
    failures: tuple[Check, ...]

    def __str__(self) -> str:
        paths = ", ".join(self.ruling.paths)
        return f"The checks pass only with changes to {paths}, which were not accepted. {self.ruling.reason}"


class HollowTests(_Problem, frozen=True):
    paths: tuple[str, ...]

    def __str__(self) -> str:
        return f"The tests in {', '.join(self.paths)} pass on the old code too, so they do not show the change."


class ReviewFailed(_Problem, frozen=True):
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        noun = "problem" if len(self.findings) == 1 else "problems"
        return f"The review found {len(self.findings)} serious {noun}."


class Described(_Problem, frozen=True):
    """A problem from a journal of format 1, which kept only its text."""

    text: str
    by_reviewer: bool = False

    def __str__(self) -> str:
        return self.text


Problem = (
    CheckFailed
    | CheckCannotRun
    | Blocked
    | NotReported
    | NothingChanged
    | FilesUntouched
    | ChangedTestsRefused
    | HollowTests
    | ReviewFailed
    | Described
)


class Verdict(Struct, frozen=True):
    """What the judge found. With no problems, the work can be accepted."""

    step: StepNumber
    problems: tuple[Problem, ...] = ()
    hollow_tests: HollowTests | None = None
    """Worth asking the executor about, but no failure."""

    @property
    def is_the_reviewers(self) -> bool:
        for problem in self.problems:
            if isinstance(problem, ReviewFailed) or (isinstance(problem, Described) and problem.by_reviewer):
                return True
        return False
