"""Failures that the set-up explains. No model could mend them, so the run stops with the remedy and pays no retry.

The signs can mislead: the task may be to mend a test that hangs. So each stops a run once, and `resume` goes past it.
"""

import shlex

from planexec import events
from planexec.errors import Invalid
from planexec.results import Check
from planexec.sandbox.sandbox import Sandbox
from planexec.store.journal import Journal

_OR_GO_ON = "If that is not the cause, `planexec resume RUN` goes on."


def stop_if_timed_out(journal: Journal, baseline: Check) -> None:
    if baseline.exit_code is None:
        seconds = journal.setup.settings.verify_timeout
        cause = f"`{baseline.command}` did not end within {seconds:g} s, before any change."
        advice = "If it waits in watch mode, put `CI=1` before it; if it is slow, raise --verify-timeout."
        _stop_once(journal, cause, f"{advice} Then `planexec resume RUN`, with --verify if the command has changed.")


def stop_if_secret_is_missing(journal: Journal, check: Check, sandbox: Sandbox) -> None:
    name = None if check.passed else sandbox.secret_named_in(check.output, confined=check.confined)
    if name:
        cause = f"`{check.command}` seems to need {name}, which planexec keeps from it."
        advice = f'Set `pass-env = ["{name}"]`, or `planexec resume RUN --pass-env {name}`.'
        _stop_once(journal, cause, f"{advice} {_OR_GO_ON}")


def stop_if_sandbox_blocked(journal: Journal) -> None:
    """Stop if the executor gave up on a step in which the sandbox stopped something that a setting would admit."""
    obstacle = journal.execution.latest_obstacle
    if obstacle and obstacle.key:
        cause = f"The executor is blocked, after the sandbox stopped `{obstacle.command}` from {obstacle.what}."
        flags = [f"--{obstacle.key} {shlex.quote(value)}" for value in obstacle.values] or [f"--{obstacle.key}"]
        _stop_once(journal, cause, f"To admit that: `planexec resume RUN {' '.join(flags)}`. {_OR_GO_ON}")


def _stop_once(journal: Journal, cause: str, advice: str) -> None:
    if cause not in journal.execution.hindrances:
        journal.add(events.Hindered(cause))
        raise Invalid(cause, advice)
