"""A strong model plans, a cheap model executes, and the result is checked."""

TYPE_CHECKING = False  # not from `typing`: the hook entry point pays for every import here
if TYPE_CHECKING:
    from planexec import aio
    from planexec.api import check, compare, follow, handoff, handoff_all, plan, resume, resume_all, run
    from planexec.errors import Status
    from planexec.events import Event
    from planexec.results import Result
    from planexec.user import Allow, Change, Go, Proposal, Refuse, Revise, Save, User

__all__ = [
    "Allow",
    "Change",
    "Event",
    "Go",
    "Proposal",
    "Refuse",
    "Result",
    "Revise",
    "Save",
    "Status",
    "User",
    "aio",
    "check",
    "compare",
    "follow",
    "handoff",
    "handoff_all",
    "plan",
    "resume",
    "resume_all",
    "run",
]


def __getattr__(name: str) -> object:
    """Import the API only when it is used."""
    if name not in __all__:
        raise AttributeError(f"module 'planexec' has no attribute {name!r}")
    from importlib import import_module

    if name == "aio":
        return import_module("planexec.aio")
    modules = [import_module(f"planexec.{module}") for module in ("api", "user", "errors", "events")]
    return next(getattr(module, name) for module in modules if hasattr(module, name))
