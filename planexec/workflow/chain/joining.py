"""Makes the worktree of a run in a chain: the chain's base, and on it the work of the runs before."""

from collections.abc import Sequence

from planexec import events
from planexec.errors import Invalid
from planexec.store.journal import Journal
from planexec.store.worktree import commits, creation, merging
from planexec.workflow.chain import links, loose_files
from planexec.workflow.shared.threads import in_thread


async def record_base(closing: Journal) -> None:
    """Fix the commit from which every run of the chain starts, whatever the user does to their tree meanwhile."""
    if closing.setup.base is None:
        commit, untracked = await in_thread(creation.commit_base, closing.setup.origin)
        closing.add(events.ChainBased(commit, untracked))


def find_start(journal: Journal) -> creation.Start:
    """Return what the run's worktree is made from."""
    base = links.open_closing_run(journal).setup.base
    assert base, "the base is recorded before any run starts"
    parents = links.latest_among(_reachable_ancestors(journal))
    roots = [parent.setup.project.root for parent in reversed(parents)]
    return creation.Start(base.commit, base.untracked, roots)


async def merge_earlier_work(journal: Journal) -> None:
    """Bring the work of the runs before into the worktree, or raise Stop at a conflict. It can be called again."""
    setup = journal.setup
    root = setup.project.root
    ancestors = await in_thread(_reachable_ancestors, journal)
    # The latest first: it has the others in it, with any conflict between them resolved.
    for ancestor in reversed(ancestors):
        assert ancestor.setup.worktree
        await in_thread(merging.merge, root, ancestor.setup.worktree.branch)

    if setup.inherited is None:
        await _copy_in_users_files(journal, ancestors)
        journal.add(await in_thread(loose_files.inherit, journal, ancestors))
    assert setup.inherited
    loose_files.require_no_rivals(root, setup.inherited)
    await in_thread(merging.require_uncommitted, root, setup.copied_in)
    await in_thread(commits.mark_start, root)


async def _copy_in_users_files(journal: Journal, ancestors: Sequence[Journal]) -> None:
    """Copy in the ignored files that the earlier plans named, since their work may need them."""
    named: set[str] = set()
    for ancestor in ancestors:
        named.update(ancestor.setup.copied_in)
    copied = await in_thread(creation.copy_ignored, journal.setup.origin, journal.setup.project.root, sorted(named))
    if copied:
        journal.add(events.CopiedIn(tuple(copied)))


def _reachable_ancestors(journal: Journal) -> list[Journal]:
    ancestors = links.open_ancestors(journal)
    for ancestor in ancestors:
        root = ancestor.setup.project.root
        if not root.is_dir():
            cause = f"The worktree {root} is gone, and this run builds on it."
            raise Invalid(cause, f"Merge {ancestor.receipt.result.branch}, and hand off the remaining plans again.")
        creation.repair(journal.setup.origin, root)
    return ancestors
