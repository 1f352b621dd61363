"""Settles which of a plan's checks run in this project: those that it labels, and those that a cold reader found."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from planexec import events
from planexec.plans import xml_tasks
from planexec.plans.checks import PlanCheck
from planexec.plans.document import DroppedCheck, Plan
from planexec.plans.tree import Tree
from planexec.project import Project

_OPENING_CD = re.compile(r"""cd (?P<quote>["']?)(?P<folder>(?:[/~]|[A-Za-z]:[\\/])[^"';&|]*?)(?P=quote) && """)
# An argument such as /srv/shop/a.py. In quotes it may be a pattern, and under /tmp the command may make it.
_ABSOLUTE_PATH = re.compile(
    r"""
      (?<![^\s"'=]) (?: /(?:Users|home|root|mnt)/ | [A-Z]:[\\/] ) [^\s"';&|)]*
    | (?<!\S) /(?!tmp/|dev/) [\w.-]+ / [\w.-]+ / [^\s"';&|)]* (?!\S)
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"""[^\s"':;&|=]+""")
_ELSEWHERE = "it names a path on another machine"


def fit_checks(
    plan: Plan, project: Project, listed: events.ChecksListed | None = None, skipped: Collection[int] = ()
) -> Plan:
    """Return the plan with the checks that are to run. `skipped` are the numbers of the steps outside `--steps`."""
    if plan.is_labelled:
        return plan
    listed = listed or events.ChecksListed()
    dropped = []
    kept = []
    for check in local_checks(plan, project):
        if _names_another_machine(check.command):
            dropped.append(DroppedCheck(check.step, check.command, _ELSEWHERE))
        elif not check.is_firm and as_unfit(check, plan) in listed.unfit:
            dropped.append(DroppedCheck(check.step, check.command, "the cold reader found that right work fails it"))
        else:
            kept.append(check)

    readers = []
    for found in _in_scope(listed.checks, plan, skipped):
        command = _in_folder(found, project)
        objection = _objection(found, command, plan, project)
        if objection:
            dropped.append(DroppedCheck(None, command, objection))
        elif all(command != check.command for check in kept):
            readers.append(command)

    checks = [*_postponed(kept, plan), *(PlanCheck(command, line=0) for command in readers)]
    return replace(plan.checked_by(checks), readers_checks=tuple(readers), dropped_checks=tuple(dropped))


def local_checks(plan: Plan, project: Project) -> list[PlanCheck]:
    """Return the labelled checks, with an opening `cd` into any clone of this project made relative."""
    return [check._replace(command=_with_local_cd(check.command, project)) for check in plan.checks]


def as_unfit(check: PlanCheck, plan: Plan) -> events.UnfitCheck:
    """Return what a check is known by when the plan is edited. The same command may suit one step and not another."""
    step = plan.step_at(check.line)
    return events.UnfitCheck(check.command, step.name if step else "")


def _with_local_cd(command: str, project: Project) -> str:
    cd = _OPENING_CD.match(command)
    if not cd:
        return command
    path = cd["folder"].replace("\\", "/")
    _, name, folder = f"{path}/".rpartition(f"/{project.root.name}/")
    if not name or not os.path.isdir(project.root / folder):
        return command
    return _enter(os.path.relpath(project.root / folder, project.workdir)) + command[cd.end() :]


def _enter(folder: str) -> str:
    return "" if folder == "." else f"cd {shlex.quote(folder)} && "


def _names_another_machine(command: str) -> bool:
    paths = _ABSOLUTE_PATH.findall(command)
    cd = _OPENING_CD.match(command)
    if cd and not cd["folder"].startswith("/tmp/"):
        paths.append(os.path.expanduser(cd["folder"]))
    return not all(map(os.path.exists, paths))


def _postponed(checks: list[PlanCheck], plan: Plan) -> Iterator[PlanCheck]:
    """Move each check that names a file of a later step to that step, since it cannot pass any sooner."""
    open_steps = {step.number for step in plan.select(None)}
    first_to_change: dict[str, int] = {}
    for mention in plan.mentions:
        step = plan.step_at(mention.line)
        if mention.intent and step and step.number in open_steps:
            first_to_change.setdefault(mention.path, step.number)
    for check in checks:
        if check.step in open_steps:
            writers = [first_to_change.get(word.removeprefix("./"), 0) for word in _WORD.findall(check.command)]
            check = check._replace(step=max([check.step, *writers]))
        yield check


def _in_scope(
    checks: Collection[events.ListedCheck], plan: Plan, skipped: Collection[int]
) -> Iterator[events.ListedCheck]:
    """Yield the checks, each once, bar those that only skipped steps call for."""
    in_scope = plan.excerpt([step for step in plan.steps if step.number not in skipped])
    for check in dict.fromkeys(checks):
        if _stands_in(in_scope, check.command) or not _stands_in(plan.text, check.command):
            yield check


def _in_folder(check: events.ListedCheck, project: Project) -> str:
    if check.command.startswith("cd "):
        return _with_local_cd(check.command, project)
    return _enter(check.folder) + check.command


def _objection(check: events.ListedCheck, command: str, plan: Plan, project: Project) -> str | None:
    """Return why a cold reader's check, which would run as `command`, is not taken."""
    if not _stands_in(plan.text, check.command):
        return "it is not in the plan word for word"
    if _names_another_machine(command):
        return _ELSEWHERE
    tree = Tree(project)
    folder = tree.anchor(check.folder)
    is_planned = any(PurePosixPath(check.folder) in PurePosixPath(mention.path).parents for mention in plan.mentions)
    if folder is None or not (is_planned or tree.on_disk(folder)):
        return "its folder is not in the project"
    return None


def _stands_in(text: str, command: str) -> bool:
    """Tell whether a text has a command in whole words. Only indentation and XML's escapes may differ."""
    lines = [re.escape(line.strip()) for line in command.split("\n")]
    words = r"[ \t]*\n[ \t]*".join(lines)
    whole_words = re.compile(rf"(?<![\w./-]){words}(?![\w/-]|[.:]\w)")
    return bool(command) and bool(whole_words.search(text) or whole_words.search(xml_tasks.unescape(text)))
