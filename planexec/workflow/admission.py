"""The refusals that need no session. Whatever fails here has spent nothing, and leaves no run behind."""

import subprocess
from collections.abc import Collection, Iterable

from planexec.config import claude_files
from planexec.config.load import Config
from planexec.errors import Invalid
from planexec.policy import shell, trust
from planexec.project import Project
from planexec.prompts import Templates
from planexec.user import User


def require_approver(user: User, preapproved: bool) -> None:
    if not (preapproved or user.approves):
        cause = "There is no terminal on which to approve the plan."
        raise Invalid(cause, "Add --yes to execute it unread, or use `planexec plan` to stop at the plan.")


def check_files(config: Config) -> None:
    claude_files.all_settings(config.project)  # Claude Code would skip a broken file in silence, deny rules and all
    Templates(config.settings.templates_folder(config.project.workdir)).check_overrides()


def find_programs(commands: Iterable[str], project: Project) -> None:
    for command in commands:
        first = next(iter(shell.split(command) or ()), None)
        program = first.words[0] if first and first.words and not first.dynamic else "true"
        if "=" in program or "/" in program:
            continue  # the run may be about to create it
        look_up = ["/bin/sh", "-c", 'command -v "$1"', "sh", program]
        if subprocess.run(look_up, cwd=project.workdir, capture_output=True).returncode:
            advice = "Install it or activate its environment, or change `verify`."
            raise Invalid(f"The check `{command}` cannot run: {program} is not on PATH.", advice)


async def obtain_trust(
    items: Iterable[trust.Item], project: Project, user: User, *, granted: bool, known: Collection[str] = ()
) -> tuple[str, ...]:
    """The digests of everything that the repository would run, once the user has agreed to it."""
    items = list(items)
    agreed = trust.remembered(project).union(known)
    if not granted and (new := [item for item in items if item.digest not in agreed]):
        descriptions = [item.description for item in new]
        if not await user.trust(descriptions):
            listing = "".join(f"\n  {description[:300]}" for description in descriptions)
            cause = f"This repository would run commands or set the environment, and is not trusted:{listing}\n"
            raise Invalid(cause, "Run this on a terminal to agree once, or add --trust.")
        trust.remember(project, new)
    return tuple(item.digest for item in items)
