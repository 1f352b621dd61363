"""The last run of a chain. It merges every plan's work on one branch and checks that as a whole, with no model."""

from collections.abc import Sequence

from planexec import events
from planexec.changes import FileChange, Version
from planexec.checks.runner import CommandRunner, IgnoredFiles
from planexec.errors import Invalid, Status, Stop
from planexec.results import Check, Coverage
from planexec.spelling import list_some
from planexec.store.git import Git, is_submodule
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread, on_the_loop
from planexec.workflow import worktree
from planexec.workflow.chain.joining import latest_among, open_ancestors
from planexec.workflow.run_group import RunGroup
from planexec.workflow.sandboxing import open_sandbox
from planexec.workflow.steps import lasting_checks
from planexec.workspace import branch
from planexec.workspace.workspace import Workspace


async def close_chain(journal: Journal, run_group: RunGroup) -> Status:
    """Return the status of a chain whose plans have all finished, or raise Stop."""
    members = await in_thread(open_ancestors, journal.setup)
    if not members:
        return Status.NOTHING_TO_DO
    journal.add(events.PhaseBegan("verify"))
    await worktree.make_worktree(journal)
    await in_thread(_commit_tracked_changes, journal, "Mend the merged work")

    workspace = Workspace(journal, on_the_loop(journal.add))
    commands = _all_checks(journal.setup, members)
    known = await in_thread(_passed_on_this_tree, journal.setup, members)
    checks = [known[command] for command in commands if command in known]
    for check in checks:
        journal.add(events.Checked(check, ()))
    remaining = [command for command in commands if command not in known]
    if remaining:
        checks += await _run_checks(journal, workspace, run_group, remaining, _confined_checks(journal.setup, members))
        await in_thread(_commit_tracked_changes, journal, "Add what the checks of the merged work rewrote")
    await in_thread(record_merged_changes, journal, workspace, members)
    assert journal.setup.inherited
    worktree.note_left_out(journal, journal.setup.inherited.paths)
    _require_passed(journal.setup, checks)
    return await in_thread(_weakest_status, journal.setup, checks)


def _all_checks(setup: Setup, members: Sequence[RunState]) -> tuple[str, ...]:
    """Return the user's checks as they are now, and each plan's own that could run."""
    commands = list(setup.settings.verify)
    for member in members:
        commands += [command for command in member.planning.checks if command not in member.setup.settings.verify]
    return lasting_checks(tuple(dict.fromkeys(commands)))


def _confined_checks(setup: Setup, members: Sequence[RunState]) -> set[str]:
    confined: set[str] = set()
    for member in members:
        confined.update(member.planning.confined_checks)
    return confined.difference(setup.settings.verify)


def _passed_on_this_tree(setup: Setup, members: Sequence[RunState]) -> dict[str, Check]:
    """Return the checks that the last plan passed, if it built on all the others and nothing has changed since."""
    last, *others = latest_among(members)
    if others or last.setup.committed_tree != branch.tree_at_head(setup.project.root):
        return {}
    return {command: check for command, check in last.execution.latest_checks.items() if check.passed}


async def _run_checks(
    journal: Journal, workspace: Workspace, run_group: RunGroup, commands: Sequence[str], confined: set[str]
) -> list[Check]:
    async with open_sandbox(journal, run_group.account.extras) as sandbox:
        unvouched = [f"`{command}`" for command in commands if command in confined]
        if unvouched and not journal.setup.has_sandbox:
            cause = f"Nobody has vouched for {list_some(unvouched)}, and the sandbox is off now."
            raise Invalid(cause, "Turn it on again, or name them with --verify, for `planexec resume RUN`.")
        runner = await in_thread(CommandRunner, journal, sandbox, IgnoredFiles(journal, workspace))
        if journal.setup.settings.setup:
            prepared = await runner.run(journal.setup.settings.setup)
            worktree.require_setup_passed(prepared.check)

        checks = []
        for command in commands:
            journal.add(events.ToolUsed("Check", command))
            run = runner.run_confined if command in confined else runner.run
            result = await run(command)
            journal.add(events.Checked(result.check, result.signature))
            checks.append(result.check)
        return checks


def _commit_tracked_changes(journal: Journal, subject: str) -> None:
    """Keep the branch the same as the tree that is checked."""
    setup = journal.setup
    assert setup.worktree
    root = setup.project.root
    tracked = Git(root).tracked() | branch.files_at_start(root)
    paths = [path for path in Git(root).uncommitted() if path in tracked]
    branch.commit(root, paths, f"{subject}\n\nPlanexec-Run: {journal.folder.id}\n", branch=setup.worktree.branch)


def _require_passed(setup: Setup, checks: Sequence[Check]) -> None:
    failures = [f"`{check.command}` fails:\n{check.output}\n" for check in checks if not check.passed]
    if failures:
        cause = f"Each plan passed, but on their merged work {''.join(failures)}"
        advice = f"Mend it in {setup.project.root} and `git add` any new file, then `planexec resume RUN`."
        raise Stop(Status.FAILED, cause, advice)


def _weakest_status(setup: Setup, checks: Sequence[Check]) -> Status:
    """Return `verified` only if every plan that had work to do was."""
    runs = Runs(setup.origin)
    statuses = {runs.find(run).result().status for run in setup.started.after} - {Status.NOTHING_TO_DO}
    if not checks:
        return Status.UNVERIFIED
    if statuses == {Status.VERIFIED}:
        return Status.VERIFIED
    if Status.UNVERIFIED in statuses and not setup.settings.verify:
        return Status.UNVERIFIED
    return Status.PASSED


def record_merged_changes(state: RunState, workspace: Workspace, members: Sequence[RunState]) -> None:
    """Record how the merged tree differs from the chain's base, as far as that is not recorded yet."""
    before = _versions_in_base(state.setup, workspace) | _versions_that_members_found(workspace, members)
    for change in state.ledger.own_changes():
        before[change.path] = change.new
    changes = []
    for path, old in sorted(before.items()):
        new = workspace.blobs.add_file(path)
        if new != old:
            changes.append(FileChange(path, old, new))
    if changes:
        workspace.record(events.Edited("command", tuple(changes)))

    work = workspace.all_changes()
    coverage = Coverage(changed=tuple(change.path for change in work))
    workspace.record(workspace.compared(coverage, work))


def _versions_that_members_found(workspace: Workspace, members: Sequence[RunState]) -> dict[str, Version | None]:
    """Return each file as the first run to change it found it."""
    versions: dict[str, Version | None] = {}
    for member in members:
        theirs = Workspace(member)
        for change in theirs.all_changes():
            if change.path not in versions:
                versions[change.path] = change.old
                workspace.blobs.copy_version(theirs.blobs, change.old)
    return versions


def _versions_in_base(setup: Setup, workspace: Workspace) -> dict[str, Version | None]:
    """Return the base's version of each file that the branch changes, which takes in what was mended by hand."""
    assert setup.base
    versions = {}
    for change in Git(workspace.project.root).changes_between(setup.base.commit, "HEAD"):
        if not (is_submodule(change.old) or is_submodule(change.new)):
            versions[change.path] = change.old
    workspace.blobs.borrow_from_repository()
    workspace.blobs.copy_borrowed(versions.values())
    return versions
