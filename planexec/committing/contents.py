"""Works out what each file holds after each part, by making the runs' edits again on HEAD's version."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.committing.parts import Part
from planexec.committing.repository import Files, Repository
from planexec.store.state.run_state import RunState
from planexec.store.workspace import merge
from planexec.store.workspace.blobs import Blobs


class _Edit(NamedTuple):
    part: int
    change: FileChange


@dataclass
class Contents:
    """Every version here is as git stores it: filtered, and with one of git's three modes."""

    parts: list[Part]
    by_part: list[Files]
    left_out: dict[str, str]
    final: Files = field(default_factory=dict)
    as_on_disk: set[str] = field(default_factory=set)
    """The files that on disk are just what will be committed."""
    inseparable: list[str] = field(default_factory=list)
    """The run's change to these rests on other uncommitted work."""
    edited: list[str] = field(default_factory=list)
    """The user has changed the run's own lines in these."""
    unclaimed: list[str] = field(default_factory=list)
    """Those that are left out, and still on disk."""
    differs_from_what_passed: bool = False

    def passes_through(self, path: str, version: Version | None) -> bool:
        """Say whether some part leaves a file as `version`."""
        return any(path in files and files[path] == version for files in self.by_part)


def build_contents(
    repository: Repository, parts: list[Part], states: Sequence[RunState], *, from_disk: bool
) -> Contents:
    """Return the files of each part. With `from_disk`, those that mix the user's work with the run's are taken so."""
    edits = _edits_by_file(repository, parts)
    contents = Contents(parts, [{} for _ in parts], repository.cannot_hold(edits))
    paths = sorted(edits.keys() - contents.left_out.keys())
    repository.prepare_to_convert(paths)
    passed = _versions_that_passed(repository, states)
    plans = _plan_files(states)

    for path in paths:
        committed = repository.in_base(path)
        on_disk = repository.on_disk(path)
        history = [_Edit(edit.part, repository.convert_change(edit.change)) for edit in edits[path]]
        history = _not_yet_in(committed, history)
        if not history:
            continue
        as_passed = repository.convert(path, passed[path]) if path in passed else history[-1].change.new
        history = _leading_to(repository.blobs, history, as_passed)

        versions = _replay(repository.blobs, committed, history)
        if path in plans and (versions is None or on_disk is None):
            contents.left_out[path] = "the plan itself is not committed"
            continue
        if not merge.is_intact(repository.blobs, [edit.change for edit in history], on_disk):
            if on_disk in (committed, history[0].change.old):
                contents.left_out[path] = "you have taken the run's change back"
                contents.differs_from_what_passed |= path not in plans
                continue
            contents.edited.append(path)
            if from_disk:
                versions = {history[-1].part: on_disk}
                contents.differs_from_what_passed |= path not in plans
        elif on_disk == committed:
            continue

        if versions is None and from_disk:
            versions = {history[-1].part: on_disk}
        if versions is None:
            contents.inseparable.append(path)
        else:
            _add_file(contents, path, versions, committed, on_disk)
    return contents


def _edits_by_file(repository: Repository, parts: list[Part]) -> dict[str, list[_Edit]]:
    """Return each file's edits in order, and gather their versions from the runs' own stores."""
    edits: dict[str, list[_Edit]] = defaultdict(list)
    for number, part in enumerate(parts):
        source = Blobs.of_run(repository.project, part.state.folder)
        for path, history in merge.by_file(part.changes).items():
            repository.blobs.copy_changes(source, history)
            edits[path] += [_Edit(number, change) for change in history]
    return edits


def _versions_that_passed(repository: Repository, states: Sequence[RunState]) -> Files:
    """Return the files as the last run's checks passed on them, if that was in this tree."""
    last = states[-1]
    if last.setup.worktree:
        return {}
    source = Blobs.of_run(repository.project, last.folder)
    for version in last.ledger.passed.values():
        repository.blobs.copy_version(source, version)
    return last.ledger.passed


def _not_yet_in(committed: Version | None, history: list[_Edit]) -> list[_Edit]:
    """Return the edits after the last moment at which the file was just as it is committed."""
    for position in reversed(range(len(history))):
        change = history[position].change
        if change.new == committed:
            return history[position + 1 :]
        if change.old == committed:
            return history[position:]
    return history


def _leading_to(blobs: Blobs, history: list[_Edit], as_passed: Version | None) -> list[_Edit]:
    """Return the history or, if the user changed the run's lines while it ran, one edit that leads to what passed.

    No earlier commit may then hold what they took out.
    """
    changes = [edit.change for edit in history]
    if merge.is_intact(blobs, changes, as_passed):
        return history
    without_the_run = merge.revert(blobs, changes, as_passed, force=True).version
    return [_Edit(history[-1].part, FileChange(changes[0].path, without_the_run, as_passed))]


def _replay(blobs: Blobs, version: Version | None, history: list[_Edit]) -> dict[int, Version | None] | None:
    """Return a file's version after each part that changes it, or None if an edit does not fit `version`."""
    versions = {}
    for edit in history:
        version, is_clean = merge.apply(blobs, edit.change, version)
        if not is_clean:
            return None
        versions[edit.part] = version
    return versions


def _add_file(
    contents: Contents,
    path: str,
    versions: dict[int, Version | None],
    committed: Version | None,
    on_disk: Version | None,
) -> None:
    """Put a file's versions in their parts."""
    final = versions[max(versions)]
    if final == committed:
        return
    contents.final[path] = final
    if final == on_disk:
        contents.as_on_disk.add(path)
    previous = committed
    for part, version in versions.items():
        if version != previous:
            contents.by_part[part][path] = version
        previous = version


def _plan_files(states: Sequence[RunState]) -> set[str]:
    """Return the plans that lie in the tree. Their ticks are no reason to refuse a commit."""
    paths = set()
    for state in states:
        origin = state.setup.origin
        for shown in state.planning.paths:
            file = (origin.workdir / shown).resolve()
            if file.is_relative_to(origin.root):
                paths.add(file.relative_to(origin.root).as_posix())
    return paths
