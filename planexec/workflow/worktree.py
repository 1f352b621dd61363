"""A run on a branch of its own: making the worktree, and committing what passed."""

from collections.abc import Sequence

import anyio

from planexec import events
from planexec.checks.commands import builds, can_be_broken, only_analyses, only_searches
from planexec.committing.message import commit_message
from planexec.errors import Invalid, Status, Stop
from planexec.files import replace_surrogates
from planexec.paths import is_source
from planexec.results import Check
from planexec.spelling import list_some
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.state import Setup
from planexec.threads import in_thread
from planexec.workflow import baseline
from planexec.workflow.chain import joining
from planexec.workflow.checking import Checks
from planexec.workflow.plan_store import PlanStore
from planexec.workspace import worktree
from planexec.workspace.branch import (
    USERS_CHANGES,
    commit,
    files_at_start,
    mark_start,
    select_for_commit,
    tree_at_head,
    uncommit,
)
from planexec.workspace.whole_copy import INCLUDE_FILE
from planexec.workspace.workspace import Workspace

_LEFT_OUT = "left-out"
_RESUME_WITH_SETUP = 'a `setup` command (`planexec resume RUN --setup "COMMAND"`)'


async def make_worktree(journal: Journal) -> None:
    """Make the run's worktree or, on resuming, see that it is still there."""
    setup = journal.setup
    if not setup.worktree:
        start = None
        if setup.started.chain:
            start = await in_thread(joining.find_start, journal.setup)
        created = await in_thread(worktree.create, setup.origin, journal.folder.id, start)
        journal.add(events.WorktreeMade(str(created.workdir), created.branch, tuple(created.carried)))
        journal.add(events.CopiedIn(tuple(created.ignored)))
        if created.left_out:
            remark = f"too large to copy, so the worktree lacks {list_some(created.left_out)}"
            journal.note(_LEFT_OUT, replace_surrogates(remark))
        if created.carried:
            journal.note("carried", f"{len(created.carried)} uncommitted file(s) were copied into the worktree", "info")
    if not setup.project.workdir.is_dir():
        advice = f"Start again: `planexec handoff {journal.folder.plan}`."
        raise Invalid(f"The worktree {setup.project.root} is gone.", advice)
    await in_thread(worktree.repair_git_link, setup.origin, setup.project.root)
    await in_thread(worktree.unbreak_files, setup.project.root)
    if setup.started.chain and not journal.execution.has_begun:
        await joining.merge_earlier_work(journal)


async def prepare_worktree(journal: Journal, checks: Checks) -> None:
    """Commit the user's changes to tracked files apart from the run's, and get the checks ready to run."""
    setup = journal.setup
    assert setup.worktree, "the worktree is made first"
    if journal.execution.has_begun or setup.started.parent:
        return
    if not journal.ledger.edits and not setup.started.chain:  # a chain's base has those changes already
        tracked = await in_thread(lambda: Git(setup.origin.root).tracked() | Git(setup.project.root).tracked())
        paths = [path for path in setup.worktree.carried if path in tracked]
        await in_thread(commit, setup.project.root, paths, USERS_CHANGES, branch=setup.worktree.branch)
        await in_thread(mark_start, setup.project.root)
    if setup.settings.setup:
        require_setup_passed(await checks.run_setup(setup.settings.setup))
    if setup.settings.evidence:
        await _require_checks_to_see_it(journal.setup, checks)
    await baseline.require_able_to_start(journal, checks, setup.settings.verify)
    _require_nothing_missing(journal)


async def _require_checks_to_see_it(setup: Setup, checks: Checks) -> None:
    """Stop if the user's checks pass with the worktree's source broken, as they do in a container on the user's own."""
    verify = setup.settings.verify
    # A linter would fail wherever the tests run.
    tests = [check for check in verify if builds(check) or not (only_analyses(check) or only_searches(check, ()))]
    tracked = await in_thread(Git(setup.project.root).tracked)
    sources = [path for path in tracked if is_source(path) and can_be_broken(path, verify)]
    if not (tests and sources):
        return
    try:
        await in_thread(worktree.break_files, setup.project.root, sources)
        for command in tests:
            if not await checks.passes_unrecorded(command):
                return
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(worktree.unbreak_files, setup.project.root)
    cause = f"`{tests[-1]}` passes even with the worktree's source broken, so it tests some other copy of the code."
    advice = f"Point it at the worktree with {_RESUME_WITH_SETUP}, or work in place. `--no-evidence` skips this test."
    raise Invalid(cause, advice)


def _require_nothing_missing(journal: Journal) -> None:
    """Stop if a check fails before any work, and may do so for want of what was too large to copy."""
    lacks = [finding.message for finding in journal.result.findings if finding.code == _LEFT_OUT]
    failed = [before.check for before in journal.execution.baseline.values() if not before.check.passed]
    if lacks and failed and not journal.setup.settings.setup:
        cause = f"`{failed[0].command}` fails in the worktree. Some files are {lacks[0]}.\n{failed[0].output}\n"
        advice = f"List what it needs in {INCLUDE_FILE} and start again, or provide it with {_RESUME_WITH_SETUP}."
        raise Invalid(cause, advice)


def require_setup_passed(outcome: Check) -> None:
    if outcome.exit_code != 0:
        cause = f"The setup command `{outcome.command}` failed:\n{outcome.output}\n"
        raise Stop(Status.FAILED, cause, "Mend it, then `planexec resume RUN`.")


async def commit_work(journal: Journal, workspace: Workspace, plans: PlanStore, status: Status) -> None:
    """Commit the tree as it was checked, but for the user's untracked files and what git ignores."""
    setup = journal.setup
    assert setup.worktree, "only a worktree has a branch"
    targets = (await plans.files()).targets
    branch = setup.worktree.branch
    private = await in_thread(_users_private_files, setup)
    await in_thread(uncommit, setup.project.root, private, branch=branch)

    def is_planned(path: str) -> bool:
        return any(target.covers(path) for target in targets)

    selection = await in_thread(select_for_commit, workspace, branch, private, is_planned)
    note_left_out(journal, selection.left_out)
    if selection.paths:
        message = await in_thread(commit_message, [journal], status)
        await in_thread(commit, setup.project.root, selection.paths, message, branch=branch, allow_empty=True)
    if setup.started.chain:
        journal.add(events.TreeCommitted(await in_thread(tree_at_head, setup.project.root)))


def _users_private_files(setup: Setup) -> set[str]:
    """Return the untracked and ignored files of the user's that were copied into the worktree."""
    return setup.copied_in - files_at_start(setup.project.root)


def note_left_out(journal: Journal, paths: Sequence[str]) -> None:
    journal.withdraw_notes("not-committed")
    if paths:
        journal.note(
            "not-committed",
            f"the run changed files that git does not track, so the branch lacks them: {list_some(paths)}."
            f" `planexec apply {journal.folder.id}` carries them too",
        )
