"""Fits the checks of someone else's plan to this project, so that none of them fails work that is right."""

import ast
import re
import shlex
import warnings
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from planexec.plans import shell
from planexec.plans.document import DroppedCheck, Plan
from planexec.plans.folders import CannotRunHere, made_local
from planexec.plans.steps import Step
from planexec.project import Project

_WORD = re.compile(r"""[^\s"':;&|=]+""")
_INLINE_PYTHON = re.compile(r"""python3? -c ('[^']*'|"(?:[^"\\$`]|\\.)*")(?![^\s;)])""", re.DOTALL)


def fit_checks(plan: Plan, project: Project) -> Plan:
    """Return the plan with its checks made to run in this project, each at a step where it can pass."""
    if plan.is_labelled:
        return plan
    named = {mention.path for mention in plan.mentions}
    dropped = []

    steps = []
    for step in plan.steps:
        try:
            check = _local_check(step, project, named)
        except CannotRunHere as error:
            dropped.append(DroppedCheck(step.number, step.check or "", str(error)))
            check = None
        steps.append(step._replace(check=check))

    commands = []
    for command in plan.commands:
        try:
            commands.append(made_local(command, project, named))
        except CannotRunHere as error:
            dropped.append(DroppedCheck(None, command, str(error)))

    return replace(
        plan, steps=_postponed(steps, plan), commands=list(dict.fromkeys(commands)), dropped_checks=tuple(dropped)
    )


def _local_check(step: Step, project: Project, named: Collection[str]) -> str | None:
    if not step.check:
        return None
    if step.is_check_guessed and _has_broken_python(step.check):
        raise CannotRunHere("its Python does not compile")
    return made_local(step.check, project, named)


def without_commands_of(plan: Plan, skipped: Collection[int]) -> Plan:
    """Return the plan without the final checks that only the steps with these numbers call for."""
    if plan.is_labelled or not skipped:
        return plan
    others = plan.excerpt([step for step in plan.steps if step.number not in skipped])
    commands = []
    for command in plan.commands:
        as_written = command if command in plan.text else shell.without_leading_cd(command)
        if as_written in others or as_written not in plan.text:
            commands.append(command)
    return replace(plan, commands=commands)


def _has_broken_python(command: str) -> bool:
    """Tell whether a command holds a `python -c` that no change to the project could make run."""
    for quoted in _INLINE_PYTHON.findall(command):
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(shlex.split(quoted)[0])
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return True
    return False


def _postponed(steps: list[Step], plan: Plan) -> list[Step]:
    """Move each check that names a file of a later step to that step, since it cannot pass any sooner."""
    first_to_change: dict[str, int] = {}
    for mention in plan.mentions:
        step = plan.step_at(mention.line)
        if mention.intent and step and not step.ticked:
            first_to_change.setdefault(mention.path, step.number)

    due: dict[int, list[str]] = defaultdict(list)
    gives_guess = set()
    for step in steps:
        if not step.check or step.ticked:
            continue
        writers = [first_to_change.get(word.removeprefix("./"), 0) for word in _WORD.findall(step.check)]
        number = max([step.number, *writers])
        due[number].append(step.check)
        if step.is_check_guessed:
            gives_guess.add(number)

    fitted = []
    for step in steps:
        if step.ticked:
            fitted.append(step)
            continue
        checks = list(dict.fromkeys(due[step.number]))
        check = shell.join_commands(checks) if checks else None
        fitted.append(step._replace(check=check, is_check_guessed=step.number in gives_guess))
    return fitted
