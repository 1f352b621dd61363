"""Hands on the files that runs changed and that their branches lack: ignored, untracked or in a submodule."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from planexec import events
from planexec.errors import RESUME, Status, Stop
from planexec.paths import Kind, kind_of
from planexec.spelling import list_some
from planexec.store.copies.copying import Copier, clone_file, delete, is_behind_link
from planexec.store.git import Git
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.store.workspace.workspace import Workspace
from planexec.store.worktree import commits
from planexec.store.worktree.removal import is_same
from planexec.workflow.chain.links import latest_among


def inherit(setup: Setup, ancestors: Sequence[RunState]) -> events.Inherited:
    """Give the run's worktree the latest version of each such file. Rival versions are put beside it."""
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
        for path in sorted(changed - Git(root).tracked() - commits.files_at_start(root)):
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
