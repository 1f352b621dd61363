"""How a command can end."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

RESUME = "Continue with `planexec resume RUN`."
RESUME_WITH_ANSWER = 'Continue with `planexec resume RUN --answer "..."`.'


class Status(StrEnum):
    OK = "ok"
    VERIFIED = "verified"
    PASSED = "passed"
    UNVERIFIED = "unverified"
    PLANNED = "planned"
    NOTHING_TO_DO = "nothing_to_do"
    FAILED = "failed"
    INVALID = "invalid"
    UNDERSPECIFIED = "underspecified"
    REFUSED = "refused"
    OVER_BUDGET = "over_budget"
    API_ERROR = "api_error"
    CRASHED = "crashed"
    INTERRUPTED = "interrupted"

    @property
    def exit_code(self) -> int:
        """Return the process's exit code for this ending."""
        return _EXIT_CODES.get(self, 0)


_EXIT_CODES = {
    Status.FAILED: 1,
    Status.INVALID: 2,
    Status.UNDERSPECIFIED: 3,
    Status.REFUSED: 4,
    Status.OVER_BUDGET: 5,
    Status.API_ERROR: 6,
    Status.CRASHED: 70,
    Status.INTERRUPTED: 130,
}


class Stop(Exception):
    """An expected reason to end early. The message names the cause; `advice` names the next command.

    In a planexec command in `advice`, RUN stands for the id of the run that stopped.
    """

    def __init__(self, status: Status, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.status = status
        self.cause = cause
        self.advice = advice

    def advice_for(self, run_id: str) -> str:
        return re.sub(r"(`planexec \w+) RUN\b", rf"\1 {run_id}", self.advice)


class Invalid(Stop):
    """Bad usage, configuration or input."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(Status.INVALID, cause, advice)


@contextmanager
def unwrapping_groups() -> Iterator[None]:
    """Raise the error inside a task group's ExceptionGroup as itself."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
