"""The refusals that need no session: a run must have someone to approve it, its programs, and the user's trust."""

from collections.abc import Collection, Iterable

from planexec.checks.bash import missing_program
from planexec.config import claude_files
from planexec.config.load import Config
from planexec.errors import Invalid
from planexec.policy import trust
from planexec.project import Project
from planexec.prompts import Templates
from planexec.threads import in_thread
from planexec.user import User
from planexec.workflow.job import Job
from planexec.workspace import worktree

_LONGEST_DESCRIPTION = 300


async def admit(job: Job, user: User, *, preapproved: bool, trusted: bool) -> tuple[str, ...]:
    """Refuse a job that could not succeed. Return the digests of what the user has trusted."""
    config = job.config
    if job.kind == "run":
        require_approver(user, preapproved)
    if job.worktree:
        await in_thread(worktree.require_commit, config.project)
    await in_thread(_check_files, config)
    digests = await settle_trust(config, user, granted=trusted)
    if job.executes and not (job.worktree and config.settings.setup):
        await in_thread(require_programs, config.settings.verify, config.project)
    return digests


def require_approver(user: User, preapproved: bool) -> None:
    if not (preapproved or user.approves):
        cause = "There is no terminal on which to approve the plan."
        raise Invalid(cause, "Add --yes to execute it unread, or use `planexec plan` to stop at the plan.")


def require_programs(commands: Iterable[str], project: Project) -> None:
    for command in commands:
        # A later part of a command may rely on what the first one sets up.
        if program := missing_program(command, project.workdir, first_only=True):
            advice = "Install it or activate its environment, or change `verify`."
            raise Invalid(f"The check `{command}` cannot run: {program} is not on PATH.", advice)


async def settle_trust(config: Config, user: User, *, granted: bool) -> tuple[str, ...]:
    items = await in_thread(lambda: trust.items_of(config))
    return await obtain_trust(items, config.project, user, granted=granted)


async def obtain_trust(
    items: Collection[trust.Item], project: Project, user: User, *, granted: bool, known: Collection[str] = ()
) -> tuple[str, ...]:
    """Return the digests of everything that the repository would run, once the user has agreed to it."""
    agreed = trust.remembered(project).union(known)
    new = [item for item in items if item.digest not in agreed]
    if new and not granted:
        descriptions = [item.description for item in new]
        if not await user.trust(descriptions):
            listing = "".join(f"\n  {description[:_LONGEST_DESCRIPTION]}" for description in descriptions)
            cause = f"This repository would run commands or set the environment, and is not trusted:{listing}\n"
            raise Invalid(cause, "Run this on a terminal to agree once, or add --trust.")
        trust.remember(project, new)
    return tuple(item.digest for item in items)


def _check_files(config: Config) -> None:
    claude_files.all_settings(config.project)  # Claude Code would skip a broken file in silence, deny rules and all
    Templates(config.settings.templates_folder(config.project.workdir)).check_overrides()
