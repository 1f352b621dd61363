"""`commit`, from the refusals that cost nothing to the user's index afterwards."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from planexec import events
from planexec.changes import FileChange
from planexec.committing.contents import (
    Contents,
    build_contents,
    latest_commit,
    parts_of,
    record_commit,
    unclaimed_changes,
)
from planexec.committing.message import Draft, draft_commits
from planexec.committing.repository import Files, Refused, Repository, choose_branch, on_branch, read_head
from planexec.errors import Invalid, Status, Stop
from planexec.results import UNCLAIMED
from planexec.spelling import by_reason, list_some
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder, Runs
from planexec.workspace import family, merge
from planexec.workspace.attribution import Ask
from planexec.workspace.workspace import Workspace, reopen_workspace, users_tree

_EDITED_SINCE = "you have changed the run's own lines since"
_INSEPARABLE = "the run's changes cannot be separated from other uncommitted ones"


class Commit(Struct, frozen=True):
    id: str
    subject: str
    paths: list[str]


class CommitResult(NamedTuple):
    branch: str
    commits: list[Commit]
    runs: list[str]
    run_status: Status
    """How the last of the runs ended."""
    left_out: dict[str, str]
    """The files that the runs changed and the commits lack, each with the reason."""
    hook_output: str
    commit_status: str
    """The last commit's, as in its trailer."""


def commit(
    runs: Runs,
    folder: RunFolder,
    *,
    branch: str | None = None,
    per_step: bool = False,
    message: str | None = None,
    take_all: bool | None = None,
    ask: Ask | None = None,
    confirm: Callable[[str], str] | None = None,
) -> CommitResult:
    """Commit what `folder`'s family has changed, or raise Stop with HEAD, the index and the branches as they were.

    What may be the user's goes in with `take_all`. If that is None it is up to `ask`, and without that is refused.
    `confirm` is given each message, and returns the one to use.
    """
    _check_message(message, per_step=per_step)
    if not runs.project.is_git:
        raise Invalid(f"{runs.project.root} is not a git repository.", "`planexec show --diff` has the changes.")

    with _hold_family(runs, folder) as standing, tempfile.TemporaryDirectory(prefix="planexec-") as scratch:
        journals = _runs_in_the_tree(standing, per_step=per_step)
        repository = Repository(runs.project, Path(scratch))
        start = read_head(repository.git)
        branch = choose_branch(repository.git, start, branch)

        contents = _choose_contents(repository, journals, per_step=per_step, take_all=take_all, ask=ask)
        drafts = draft_commits(repository.git, contents, per_step=per_step, message=message)
        if not drafts:
            raise _nothing_to_commit(journals[-1].folder, contents)
        if confirm:
            drafts = [draft._replace(message=confirm(draft.message)) for draft in drafts]
        staged = staged_by_the_user(repository, contents)

        with_edits_left_out = set(contents.edited) - contents.as_on_disk
        hooks = HookWatch(journals[-1], contents.final.keys() - with_edits_left_out)
        try:
            with (
                staging_ahead(repository, staged, contents.final),
                on_branch(repository.git, start, branch),
            ):
                commits, hook_output = _make_commits(repository, drafts, contents, staged)
        except Refused as refused:
            raise _explain_refusal(refused, hooks.record_rewrites()) from None
        record_commit(journals, commits[-1].id, contents.unclaimed)
        hooks.record_rewrites()

    run_ids = [journal.folder.id for journal in journals]
    run_status = journals[-1].result.status
    return CommitResult(branch, commits, run_ids, run_status, contents.left_out, hook_output, drafts[-1].status)


def _runs_in_the_tree(standing: list[Journal], *, per_step: bool) -> list[Journal]:
    """Return the runs whose work is in the user's own tree, or raise Invalid with where it is instead."""
    journals = [journal for journal in standing if not journal.ledger.is_undone]
    if not journals:
        standing[0].refuse_if_undone()

    last = journals[-1]
    run = last.folder.id
    worktree = last.setup.worktree
    if worktree and not last.ledger.is_applied:
        cause = f"Run {run} worked in a worktree, and what passed is committed on {worktree.branch}."
        raise Invalid(cause, f"Merge that branch, or `planexec apply {run}` and then `planexec commit {run}`.")
    if worktree and per_step:
        raise Invalid(f"Run {run} was applied as one change, which has no steps.", "Leave out --per-step.")
    return journals


def _choose_contents(
    repository: Repository, journals: list[Journal], *, per_step: bool, take_all: bool | None, ask: Ask | None
) -> Contents:
    """Return what to commit, once the user has said what becomes of anything that may be theirs."""
    committed = {journal: latest_commit(repository.git, journal.folder) for journal in journals}

    def build(*, take_all: bool) -> Contents:
        parts = []
        for journal in journals:
            parts += parts_of(journal, committed[journal], per_step=per_step, with_unclaimed=take_all)
        return build_contents(repository, parts, journals, from_disk=take_all)

    unclaimed = {journal: unclaimed_changes(journal.ledger, committed[journal]) for journal in journals}
    contents = build(take_all=bool(take_all))
    if not take_all:
        contents.unclaimed = _on_disk_and_not_in_head(repository, unclaimed)
        in_doubt = dict.fromkeys(contents.unclaimed, UNCLAIMED)
        in_doubt |= dict.fromkeys(contents.edited, _EDITED_SINCE)
        in_doubt |= dict.fromkeys(contents.inseparable, _INSEPARABLE)
        if in_doubt and take_all is None and _ask(in_doubt, ask):
            contents = build(take_all=True)
    if contents.inseparable:
        cause = f"Nothing was committed, because {_INSEPARABLE}: {list_some(contents.inseparable)}."
        raise Stop(Status.FAILED, cause, "Commit those files with git, then `planexec commit` for the rest.")

    contents.left_out |= dict.fromkeys(contents.unclaimed, "unclaimed")
    judged = {change.path for changes in unclaimed.values() for change in changes}
    if contents.unclaimed or _lacks_what_passed(repository, journals[-1], judged - contents.final.keys()):
        contents.differs_from_what_passed = True
    return contents


def _on_disk_and_not_in_head(repository: Repository, unclaimed: dict[Journal, list[FileChange]]) -> list[str]:
    """Return the files whose unclaimed changes are still to be decided on."""
    paths: set[str] = set()
    for journal, changes in unclaimed.items():
        paths.update(change.path for change in Workspace(journal).still_on_disk(changes))
    paths -= repository.cannot_hold(paths).keys()
    repository.prepare_to_convert(paths)
    return sorted(path for path in paths if repository.on_disk(path) != repository.in_base(path))


def _lacks_what_passed(repository: Repository, last: Journal, paths: set[str]) -> bool:
    """Say whether HEAD has one of these files otherwise than the checks saw it, as when the user has removed it."""
    paths = (paths & last.ledger.passed.keys()) - repository.cannot_hold(paths).keys()
    repository.prepare_to_convert(paths)
    return any(repository.convert(path, last.ledger.passed[path]) != repository.in_base(path) for path in paths)


def _ask(in_doubt: dict[str, str], ask: Ask | None) -> bool:
    if ask:
        return ask(in_doubt)
    files = "; ".join(f"{reason}: {list_some(paths)}" for reason, paths in by_reason(in_doubt).items())
    advice = "`planexec commit --all` takes those files as they are on disk, and `--no-all` only the run's own work."
    raise Stop(Status.FAILED, f"Nothing was committed, because some files may hold changes of yours ({files}).", advice)


def _check_message(message: str | None, *, per_step: bool) -> None:
    if message is None:
        return
    if per_step:
        raise Invalid("--per-step takes each message from its step.", "Leave out -m or --per-step.")
    if not message.strip():
        raise Invalid("The message is empty.", "Leave out -m to take it from the plan.")


@contextmanager
def _hold_family(runs: Runs, folder: RunFolder) -> Iterator[list[Journal]]:
    """Lock the working tree and the family's runs, and yield their journals with complete ledgers."""
    folders = family.standing(runs, folder)
    with ExitStack() as held:
        for member in folders:
            held.enter_context(locks.hold_run(member.path))
        held.enter_context(locks.hold_tree(runs.project, "a commit"))
        journals = [Journal(member) for member in folders]
        for journal in journals:
            reopen_workspace(journal)
        yield journals


def _make_commits(
    repository: Repository, drafts: list[Draft], contents: Contents, staged: Files
) -> tuple[list[Commit], str]:
    """Make the commits and bring the user's index up to them. Return them, and what the hooks printed."""
    users_files = set(repository.git.uncommitted()) - contents.as_on_disk
    commits = []
    hook_output = ""
    parent = repository.base
    for draft in drafts:
        hook_output += repository.commit(parent, draft.files, draft.message)
        made, subject = repository.git.text("log", "-1", "--no-show-signature", "--format=%H%x00%s").split("\0")
        files = repository.changed_between(parent, made)
        _refuse_if_swept_in(files, draft, users_files)
        commits.append(Commit(made, subject, sorted(files)))
        parent = made
    unless_changed = {path: repository.in_base(path) for path in contents.final}  # a hook may have dropped a file
    update_index(repository, staged, unless_changed | repository.changed_between(repository.base, parent))
    return commits, hook_output


def _refuse_if_swept_in(committed: Files, draft: Draft, users_files: set[str]) -> None:
    """Raise Stop if a hook has staged a file that holds uncommitted work of the user's."""
    swept_in = []
    for path in sorted(users_files.intersection(committed)):
        if path not in draft.files or draft.files[path] != committed[path]:
            swept_in.append(path)
    if swept_in:
        cause = f"Nothing was committed, because a hook staged your own changes too: {list_some(swept_in)}."
        raise Stop(Status.FAILED, cause, "Commit or stash those, then `planexec commit`.")


def _nothing_to_commit(folder: RunFolder, contents: Contents) -> Invalid:
    cause = f"There is nothing to commit: HEAD lacks no change of run {folder.id} that is still in the tree."
    if contents.left_out:
        cause += f" Left out: {list_some([f'{path} ({reason})' for path, reason in contents.left_out.items()])}."
    return Invalid(cause, "`git log` and `git status` show where things stand.")


def _explain_refusal(refused: Refused, rewritten: list[str]) -> Stop:
    cause = f"Nothing was committed, because `git commit` refused:\n{refused}\n"
    if rewritten:
        advice = f"A hook rewrote {list_some(rewritten)}. `planexec commit` now commits what it wrote."
    else:
        advice = 'Mend that, with `planexec follow "..."` if it is in the code, then `planexec commit`.'
    return Stop(Status.FAILED, cause, advice)


class HookWatch:
    """What the user's git hooks make of the run's files, as a formatter does, becomes part of the run's work.

    Otherwise it would pass for the user's own edit to the run's lines, and hold up the next `commit` or `undo`.
    """

    def __init__(self, journal: Journal, paths: Iterable[str]) -> None:
        """Look at the files before any hook runs. `journal` is the last of the family's."""
        self._journal = journal
        self._blobs = users_tree(journal)
        self._before = self._blobs.add_files(sorted(paths))

    def record_rewrites(self) -> list[str]:
        """Put what has changed since in the run's ledger, and return those paths."""
        after = self._blobs.add_files(self._before)
        changes = [FileChange(path, old, after[path]) for path, old in self._before.items() if after[path] != old]
        applied = self._journal.ledger.last_apply
        if changes and applied:
            self._journal.add(replace(applied, changes=(*applied.changes, *changes)))
        elif changes:
            self._journal.add(events.Edited("hook", tuple(changes)))
        return [change.path for change in changes]


def staged_by_the_user(repository: Repository, contents: Contents) -> Files:
    """Return what is staged and is not just the runs' work. Raise Stop if it cannot stay staged beside that work."""
    staged = {}
    for path, version in repository.staged().items():
        if not contents.passes_through(path, version):
            staged[path] = version
    _, conflicts = _merge_into_staged(repository, staged, contents.final)
    if conflicts:
        cause = f"Nothing was committed, because you have staged changes to the same lines: {list_some(conflicts)}."
        raise Stop(Status.FAILED, cause, "Commit or unstage those, then `planexec commit`.")
    return staged


@contextmanager
def staging_ahead(repository: Repository, staged: Files, to_commit: Files) -> Iterator[None]:
    """Stage the work before it is committed, and take that back if the block fails.

    After a kill, an index that lagged behind HEAD would have the user's next commit revert the work.
    """
    entries, _ = _merge_into_staged(repository, staged, to_commit)
    was_staged = repository.staged()
    before = {path: was_staged.get(path, repository.in_base(path)) for path in entries}
    repository.write_entries(repository.git, entries)
    try:
        yield
    except BaseException:
        repository.write_entries(repository.git, before)
        raise


def update_index(repository: Repository, staged: Files, committed: Files) -> None:
    """Add what was committed to the user's index, around what was `staged` before."""
    entries, _ = _merge_into_staged(repository, staged, committed)
    repository.write_entries(repository.git, entries)


def _merge_into_staged(repository: Repository, staged: Files, committed: Files) -> tuple[Files, list[str]]:
    """Return the entries that the index needs, and the paths whose staged version conflicts."""
    entries = {path: version for path, version in committed.items() if path not in staged}
    conflicts = []
    shared = sorted(committed.keys() & staged.keys())
    repository.prepare_to_convert(shared)
    for path in shared:
        if staged[path] == repository.on_disk(path):
            continue  # all of the file is staged, the run's changes included
        repository.blobs.copy_borrowed([staged[path], committed[path]])
        change = FileChange(path, repository.in_base(path), committed[path])
        version, is_clean = merge.apply(repository.blobs, change, staged[path])
        if is_clean:
            entries[path] = version
        else:
            conflicts.append(path)
    return entries, conflicts
