"""A strong model plans, a cheap model executes, and the result is checked."""

TYPE_CHECKING = False  # not from `typing`: the hook entry point pays for every import here
if TYPE_CHECKING:
    from planexec.api import check, compare, handoff, handoff_all, plan, resume, run
    from planexec.errors import Status
    from planexec.events import Event
    from planexec.results import Result
    from planexec.user import Change, Go, Proposal, Revise, Save, User

__all__ = [
    "Change",
    "Event",
    "Go",
    "Proposal",
    "Result",
    "Revise",
    "Save",
    "Status",
    "User",
    "check",
    "compare",
    "handoff",
    "handoff_all",
    "plan",
    "resume",
    "run",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'planexec' has no attribute {name!r}")
    from planexec import api, errors, user

    return next(getattr(module, name) for module in (api, user, errors) if hasattr(module, name))
