"""Makes the worktree of a run in a chain: the chain's base, and on it the work of the runs before, tracked or not."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from planexec import events
from planexec.checks import file_kinds
from planexec.errors import RESUME, Invalid, Status, Stop
from planexec.paths import Kind, kind_of
from planexec.project import Project
from planexec.spelling import list_some
from planexec.store.git import Git
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.store.state import RunState, Setup
from planexec.threads import in_thread
from planexec.workspace import branch, whole_copy, worktree
from planexec.workspace.copying import Copier, clone_file, delete, is_behind_link
from planexec.workspace.workspace import Workspace
from planexec.workspace.worktree import is_same


async def record_base(closing: Journal) -> None:
    """Fix the commit from which every run of the chain starts, whatever the user does to their tree meanwhile."""
    if closing.setup.base is None:
        commit, untracked = await in_thread(worktree.commit_base, closing.setup.origin)
        closing.add(events.ChainBased(commit, untracked))


def find_start(setup: Setup) -> worktree.Base:
    """Return what the run's worktree is made from."""
    base = open_closing_run(setup).setup.base
    assert base, "the base is recorded before any run starts"
    source = _source_among(_reachable_ancestors(setup), base.commit)
    return worktree.Base(base.commit, source or setup.origin)


async def merge_earlier_work(journal: Journal) -> None:
    """Bring the work of the runs before into the worktree, or raise Stop at a conflict. It can be called again."""
    setup = journal.setup
    root = setup.project.root
    ancestors = await in_thread(_reachable_ancestors, journal.setup)
    # The latest first: it has the others in it, with any conflict between them resolved.
    for ancestor in reversed(ancestors):
        assert ancestor.setup.worktree
        await in_thread(branch.merge, root, ancestor.setup.worktree.branch)

    if setup.inherited is None:
        journal.add(await in_thread(inherit_loose_files, journal.setup, ancestors))
    assert setup.inherited
    require_no_rivals(root, setup.inherited)
    await in_thread(branch.require_uncommitted, root, setup.copied_in)
    await in_thread(_require_the_right_packages, journal.setup, ancestors)
    await in_thread(branch.mark_start, root)


def _source_among(ancestors: Sequence[RunState], base: str) -> Project | None:
    """Return the worktree to copy: of the latest ones, that which has changed the most lists of dependencies."""
    trees = [parent.setup.project for parent in reversed(latest_among(ancestors))]
    return max(trees, key=lambda tree: len(_dependency_lists(tree.root, base, "HEAD")), default=None)


def _require_the_right_packages(setup: Setup, ancestors: Sequence[RunState]) -> None:
    """Raise Stop if the packages came from one branch, and another has changed what should be installed."""
    base = open_closing_run(setup).setup.base
    assert base
    source = _source_among(ancestors, base.commit)
    if source is None or setup.settings.setup:
        return
    root = setup.project.root
    changed = _dependency_lists(root, Git(source.root).text("rev-parse", "HEAD"), "HEAD")
    if changed and whole_copy.installed_packages(root, Git(root)):
        cause = f"Several plans before this one changed the dependencies, in {list_some(changed)}."
        advice = 'Name the command that installs your packages: `planexec resume RUN --setup "COMMAND"`.'
        raise Stop(Status.FAILED, cause, advice)


def _dependency_lists(root: Path, old: str, new: str) -> list[str]:
    """Return the manifests and lock files that differ between two commits."""
    paths = [change.path for change in Git(root).changes_between(old, new)]
    return [path for path in paths if file_kinds.is_packaging(path)]


def _reachable_ancestors(setup: Setup) -> list[RunState]:
    ancestors = open_ancestors(setup)
    for ancestor in ancestors:
        root = ancestor.setup.project.root
        if not root.is_dir():
            cause = f"The worktree {root} is gone, and this run builds on it."
            raise Invalid(cause, f"Merge {ancestor.result.branch}, and hand off the remaining plans again.")
        worktree.repair_git_link(setup.origin, root)
    return ancestors


def open_closing_run(setup: Setup) -> RunState:
    """Return the journal of the run that closes this run's chain, as it is on disk."""
    return RunState(Runs(setup.origin).find(setup.started.chain))


def open_ancestors(setup: Setup) -> list[RunState]:
    """Return the runs that this one builds on and that have a worktree, each after those that it builds on."""
    runs = Runs(setup.origin)
    ancestors = [RunState(runs.find(run)) for run in setup.started.after]
    ancestors.sort(key=lambda ancestor: len(ancestor.setup.started.after))
    return [ancestor for ancestor in ancestors if ancestor.setup.worktree]


def latest_among(states: Sequence[RunState]) -> list[RunState]:
    """Return those of the runs on which none of the others builds."""
    built_on: set[str] = set()
    for state in states:
        built_on.update(state.setup.started.after)
    return [state for state in states if state.folder.id not in built_on]


def inherit_loose_files(setup: Setup, ancestors: Sequence[RunState]) -> events.Inherited:
    """Hand on the changed files that branches lack: ignored, untracked or in a submodule. Rivals go beside each."""
    root = setup.project.root
    for ancestor in reversed(ancestors):
        _copy_new_ignored_files(ancestor, root)

    tracked = Git(root).tracked()
    paths = []
    rivals = {}
    for path, writers in _writers_by_path(ancestors).items():
        if path in tracked or is_behind_link(root, path):
            continue
        *others, last = latest_among(writers)
        delete(root / path)
        Copier(last.setup.project.root, root).copy(path)
        paths.append(path)
        for other in others:
            theirs = other.setup.project.root / path
            if not is_same(theirs, root / path):
                rival = f"{path}.from-{other.folder.id}"
                _put_rival(theirs, root / rival)
                rivals[rival] = path
    return events.Inherited(tuple(paths), rivals)


def require_no_rivals(root: Path, inherited: events.Inherited) -> None:
    """Raise Stop until the user has deleted each rival version, which is how they say that it is merged."""
    rivals = [rival for rival in inherited.rivals if os.path.lexists(root / rival)]
    if rivals:
        paths = list_some(sorted({inherited.rivals[rival] for rival in rivals}))
        cause = f"Two plans conflict in files that git does not track: {paths}."
        advice = f"In {root}, merge {list_some(rivals)} into them by hand and delete those copies. {RESUME}"
        raise Stop(Status.FAILED, cause, advice)


def _writers_by_path(ancestors: Sequence[RunState]) -> dict[str, list[RunState]]:
    """Return the runs that changed each file."""
    writers = defaultdict(list)
    for ancestor in ancestors:
        root = ancestor.setup.project.root
        changed = {change.path for change in Workspace(ancestor).all_changes()}
        if ancestor.setup.inherited:
            changed.update(ancestor.setup.inherited.rivals.values())  # the user has merged these there
        for path in sorted(changed - Git(root).tracked() - branch.files_at_start(root)):
            writers[path].append(ancestor)
    return writers


def _put_rival(source: Path, target: Path) -> None:
    """Copy a rival version. An empty file stands for a deletion."""
    delete(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_file():
        clone_file(str(source), str(target))
    else:
        target.touch()


def _copy_new_ignored_files(ancestor: RunState, root: Path) -> None:
    """Copy what a run's commands made where git does not look. Packages are left to `setup`, so versions never mix."""
    source = ancestor.setup.project.root
    for path in sorted(ancestor.ledger.unsaved):
        if kind_of(source, path) is not Kind.PACKAGES:
            Copier(source, root).copy(path)
