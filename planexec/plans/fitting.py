"""Fits the checks of someone else's plan to this project, so that none of them fails work that is right."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from planexec.plans import shell
from planexec.plans.document import Plan
from planexec.plans.steps import Step
from planexec.project import Project

_ABSOLUTE = r"(?:[/~]|[A-Za-z]:[\\/])"
# At the start of a command or of a subshell: `cd /home/ann/shop && `, or the same in quotes.
_OPENING_CD = re.compile(
    rf"""
    (?: ^ | (?<=\() | (?<=\(\n) )
    cd [ ] (?P<folder> "{_ABSOLUTE}[^"]*" | '{_ABSOLUTE}[^']*' | {_ABSOLUTE}(?:\\.|[^\s;&])* ) [ ]* (?:&&|;) [ ]*
    """,
    re.VERBOSE,
)
_PERSONAL_PATH = re.compile(r"""(?<![^\s"'=])(?:/(?:Users|home|mnt)/|[A-Z]:[\\/])[^\s"';&|)]*""")
_WORD = re.compile(r"""[^\s"':;&|=]+""")
_MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod", "pubspec.yaml", "pom.xml")


def fit_checks(plan: Plan, project: Project) -> Plan:
    """Return the plan with its checks made to run in this project, each at a step where it can pass."""
    if plan.is_labelled:
        return plan
    named = {mention.path for mention in plan.mentions}
    steps = []
    for step in plan.steps:
        check = step.check and _made_local(step.check, project, named)
        steps.append(step._replace(check=check))
    commands = [_made_local(command, project, named) for command in plan.commands]
    runnable = dict.fromkeys(command for command in commands if command)
    return replace(plan, steps=_postponed(steps, plan), commands=list(runnable))


def without_commands_of(plan: Plan, skipped: Collection[int]) -> Plan:
    """Return the plan without the final checks that only the steps with these numbers call for."""
    if plan.is_labelled or not skipped:
        return plan
    others = plan.excerpt([step for step in plan.steps if step.number not in skipped])
    commands = [command for command in plan.commands if command in others or command not in plan.text]
    return replace(plan, commands=commands)


def _made_local(command: str, project: Project, named: Collection[str]) -> str | None:
    """Return a command that stays in whichever copy of the project it starts in, or None if it cannot."""

    def enter_local_folder(cd: re.Match[str]) -> str:
        folder = _in_project(cd["folder"].strip("\"'"), project, named)
        if folder is None:
            return cd[0]
        from_workdir = os.path.relpath(project.root / folder, project.workdir)
        if from_workdir == ".":
            return ""
        return f"cd {shlex.quote(from_workdir)} && "

    local = _OPENING_CD.sub(enter_local_folder, command)
    if any(not os.path.exists(path) for path in _PERSONAL_PATH.findall(local)):
        return None
    return local


def _in_project(written: str, project: Project, named: Collection[str]) -> str | None:
    """Return the project's folder that an absolute path on the author's machine means, or None if it is elsewhere."""
    place = Path(os.path.expanduser(written))
    if os.path.isdir(place):
        real = place.resolve()
        if real.is_relative_to(project.root):
            return real.relative_to(project.root).as_posix()
        if not (real / ".git").exists() or real.name != project.root.name:
            return None  # it is no other clone of this project
    if written.startswith("/tmp/"):
        return None

    parts = written.replace("\\", "/").strip("/").split("/")
    for start in range(1, len(parts)):
        folder = posixpath.join(*parts[start:])
        manifests = [posixpath.join(folder, name) for name in _MANIFESTS]
        # A package such as `shop/` in the repository `shop` has no manifest of its own.
        is_a_subproject = any(path in named or os.path.exists(project.root / path) for path in manifests)
        follows_roots_name = parts[start - 1] == project.root.name and os.path.isdir(project.root / folder)
        if is_a_subproject or follows_roots_name:
            return folder
    return "."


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
