"""A run on a branch of its own: making the worktree, and committing what passed."""

from collections.abc import Sequence

from planexec import events
from planexec.committing.message import commit_message
from planexec.errors import Invalid, Status, Stop
from planexec.results import Check
from planexec.spelling import list_some
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.state.setup import Setup
from planexec.store.workspace.branch import select_for_commit
from planexec.store.workspace.workspace import Workspace
from planexec.store.worktree import commits, creation, ignored
from planexec.workflow.chain import joining
from planexec.workflow.judging.baseline import Baseline
from planexec.workflow.judging.checks import Checks
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.threads import in_thread


async def make_worktree(journal: Journal) -> None:
    """Make the run's worktree or, on resuming, see that it is still there."""
    setup = journal.setup
    if not setup.worktree:
        start = None
        if setup.started.chain:
            start = await in_thread(joining.find_start, journal)
        created = await in_thread(creation.create, setup.origin, journal.folder.id, start)
        journal.add(events.WorktreeMade(str(created.workdir), created.branch, created.carried))
        if created.carried:
            journal.note("carried", f"{len(created.carried)} uncommitted file(s) were copied into the worktree", "info")
    if not setup.project.workdir.is_dir():
        advice = f"Start again: `planexec handoff {journal.folder.plan}`."
        raise Invalid(f"The worktree {setup.project.root} is gone.", advice)
    await in_thread(creation.repair, setup.origin, setup.project.root)
    if setup.started.chain and not journal.execution.has_begun:
        await joining.merge_earlier_work(journal)


async def prepare_worktree(journal: Journal, checks: Checks, baseline: Baseline) -> None:
    """Commit the user's changes to tracked files apart from the run's, and get the checks ready to run."""
    setup = journal.setup
    assert setup.worktree, "the worktree is made first"
    if journal.execution.has_begun or setup.started.parent:
        return
    if not journal.ledger.edits and not setup.started.chain:  # a chain's base has those changes already
        tracked = await in_thread(lambda: Git(setup.origin.root).tracked() | Git(setup.project.root).tracked())
        paths = [path for path in setup.worktree.carried if path in tracked]
        await in_thread(commits.commit, setup.project.root, paths, commits.USERS_CHANGES, branch=setup.worktree.branch)
        await in_thread(commits.mark_start, setup.project.root)
    if setup.settings.setup:
        require_setup_passed(await checks.run_setup(setup.settings.setup))
    await baseline.require_able_to_start(setup.settings.verify)


def require_setup_passed(outcome: Check) -> None:
    if outcome.exit_code != 0:
        cause = f"The setup command `{outcome.command}` failed:\n{outcome.output}\n"
        raise Stop(Status.FAILED, cause, "Mend it, then `planexec resume RUN`.")


async def copy_in_named_files(journal: Journal, plans: PlanStore) -> None:
    """Give the worktree its own copy of the ignored files that the plan names."""
    setup = journal.setup
    workdir = setup.origin.workdir.relative_to(setup.origin.root)
    paths = list(dict.fromkeys((workdir / mention.path).as_posix() for mention in plans.plan.mentions))
    copied = await in_thread(creation.copy_ignored, setup.origin, setup.project.root, paths)
    if copied:
        journal.add(events.CopiedIn(tuple(copied)))


async def commit_work(journal: Journal, workspace: Workspace, plans: PlanStore, status: Status) -> None:
    """Commit the tree as it was checked, but for the user's untracked files and what git ignores."""
    setup = journal.setup
    assert setup.worktree, "only a worktree has a branch"
    targets = (await plans.files()).targets
    branch = setup.worktree.branch
    private = await in_thread(_users_private_files, setup)
    await in_thread(commits.uncommit, setup.project.root, private, branch=branch)

    def is_planned(path: str) -> bool:
        return any(target.covers(path) for target in targets)

    selection = await in_thread(select_for_commit, workspace, branch, private, is_planned)
    note_left_out(journal, selection.left_out)
    if selection.paths:
        message = await in_thread(commit_message, [journal], status)
        await in_thread(commits.commit, setup.project.root, selection.paths, message, branch=branch, allow_empty=True)
    if setup.started.chain:
        journal.add(events.TreeCommitted(await in_thread(commits.tree_at_head, setup.project.root)))


def _users_private_files(setup: Setup) -> set[str]:
    """Return the untracked and ignored files of the user's that were copied into the worktree."""
    copied = setup.copied_in.union(ignored.included(setup.origin.root))
    return copied - commits.files_at_start(setup.project.root)


def note_left_out(journal: Journal, paths: Sequence[str]) -> None:
    journal.withdraw_notes("not-committed")
    if paths:
        journal.note(
            "not-committed",
            f"the run changed files that git does not track, so the branch lacks them: {list_some(paths)}."
            f" `planexec apply {journal.folder.id}` carries them too",
        )
