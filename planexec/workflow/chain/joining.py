"""Makes the worktree of a run in a chain: the chain's base, and on it the work of the runs before."""

from collections.abc import Sequence
from pathlib import Path

from planexec import events
from planexec.errors import Invalid, Status, Stop
from planexec.evidence import manifests, names
from planexec.project import Project
from planexec.spelling import list_some
from planexec.store.copies import filling
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.store.worktree import commits, creation, merging
from planexec.workflow.chain import links, loose_files
from planexec.workflow.shared.threads import in_thread


async def record_base(closing: Journal) -> None:
    """Fix the commit from which every run of the chain starts, whatever the user does to their tree meanwhile."""
    if closing.setup.base is None:
        commit, untracked = await in_thread(creation.commit_base, closing.setup.origin)
        closing.add(events.ChainBased(commit, untracked))


def find_start(setup: Setup) -> creation.Start:
    """Return what the run's worktree is made from."""
    base = links.open_closing_run(setup).setup.base
    assert base, "the base is recorded before any run starts"
    source = _source_among(_reachable_ancestors(setup), base.commit)
    return creation.Start(base.commit, source or setup.origin)


async def merge_earlier_work(journal: Journal) -> None:
    """Bring the work of the runs before into the worktree, or raise Stop at a conflict. It can be called again."""
    setup = journal.setup
    root = setup.project.root
    ancestors = await in_thread(_reachable_ancestors, journal.setup)
    # The latest first: it has the others in it, with any conflict between them resolved.
    for ancestor in reversed(ancestors):
        assert ancestor.setup.worktree
        await in_thread(merging.merge, root, ancestor.setup.worktree.branch)

    if setup.inherited is None:
        journal.add(await in_thread(loose_files.inherit, journal.setup, ancestors))
    assert setup.inherited
    loose_files.require_no_rivals(root, setup.inherited)
    await in_thread(merging.require_uncommitted, root, setup.copied_in)
    await in_thread(_require_the_right_packages, journal.setup, ancestors)
    await in_thread(commits.mark_start, root)


def _source_among(ancestors: Sequence[RunState], base: str) -> Project | None:
    """Return the worktree to copy: of the latest ones, that which has changed the most lists of dependencies."""
    trees = [parent.setup.project for parent in reversed(links.latest_among(ancestors))]
    return max(trees, key=lambda tree: len(_dependency_lists(tree.root, base, "HEAD")), default=None)


def _require_the_right_packages(setup: Setup, ancestors: Sequence[RunState]) -> None:
    """Raise Stop if the packages came from one branch, and another has changed what should be installed."""
    base = links.open_closing_run(setup).setup.base
    assert base
    source = _source_among(ancestors, base.commit)
    if source is None or setup.settings.setup:
        return
    root = setup.project.root
    changed = _dependency_lists(root, Git(source.root).text("rev-parse", "HEAD"), "HEAD")
    if changed and filling.installed_packages(root, Git(root)):
        cause = f"Several plans before this one changed the dependencies, in {list_some(changed)}."
        advice = 'Name the command that installs your packages: `planexec resume RUN --setup "COMMAND"`.'
        raise Stop(Status.FAILED, cause, advice)


def _dependency_lists(root: Path, old: str, new: str) -> list[str]:
    """Return the manifests and lock files that differ between two commits."""
    paths = [change.path for change in Git(root).changes_between(old, new)]
    return [path for path in paths if names.lists_dependencies(path) or manifests.is_manifest(path)]


def _reachable_ancestors(setup: Setup) -> list[RunState]:
    ancestors = links.open_ancestors(setup)
    for ancestor in ancestors:
        root = ancestor.setup.project.root
        if not root.is_dir():
            cause = f"The worktree {root} is gone, and this run builds on it."
            raise Invalid(cause, f"Merge {ancestor.result.branch}, and hand off the remaining plans again.")
        creation.repair(setup.origin, root)
    return ancestors
