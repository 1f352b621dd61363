"""The blocking Python API: each function of `aio`, on an event loop of its own."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, TypeVar

import anyio

from planexec import aio
from planexec.results import Result

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


def _blocking(function: Callable[_Parameters, Awaitable[_Returned]]) -> Callable[_Parameters, _Returned]:
    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Returned:
        options["ends_on_signal"] = True
        return anyio.run(functools.partial(function, *arguments, **options))

    call.__module__ = __name__  # where pickle looks for it
    return call


run = _blocking(aio.run)
plan = _blocking(aio.plan)
handoff = _blocking(aio.handoff)
handoff_all = _blocking(aio.handoff_all)
compare = _blocking(aio.compare)
check_all = _blocking(aio.check_all)
resume = _blocking(aio.resume)
resume_all = _blocking(aio.resume_all)
follow = _blocking(aio.follow)


def check(path: aio.StrPath, /, *, static: bool = False, strict: bool = False, **options: Any) -> Result:
    """Lint a plan and, unless `static`, have the executor read it cold. `strict` fails on warnings."""
    if static:
        return aio.lint(path, strict, options)  # with no loop, so that it can be called inside one
    return check_all([path], strict=strict, **options)[0]
