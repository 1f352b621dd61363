"""What goes into each commit: the runs' ledgers are cut into parts, whose edits are made again on HEAD's files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from planexec import events
from planexec.changes import FileChange, Version
from planexec.committing.repository import Files, Repository
from planexec.store import lines
from planexec.store.git import Git
from planexec.store.ledger import Ledger
from planexec.store.runs import RunFolder
from planexec.store.state import RunState
from planexec.work import ScopedStep
from planexec.workspace import merge
from planexec.workspace.blobs import Blobs


class _Edit(NamedTuple):
    part: int
    change: FileChange


class Part(Struct):
    state: RunState
    changes: list[FileChange]
    steps: list[str] = []
    """The titles of the steps that it holds, when the run is cut by step."""


class Contents(Struct):
    """Every version here is as git stores it: filtered, and with one of git's three modes."""

    parts: list[Part]
    by_part: list[Files]
    left_out: dict[str, str]
    final: Files = {}
    as_on_disk: set[str] = set()
    """The files that on disk are just what will be committed."""
    inseparable: list[str] = []
    """The run's change to these rests on other uncommitted work."""
    edited: list[str] = []
    """The user has changed the run's own lines in these."""
    unclaimed: list[str] = []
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


class Committed(msgspec.Struct, frozen=True, tag="committed"):
    """What an earlier `commit` did with a run. It is a hint about the repository, and is checked against it."""

    commit: str
    checkpoint: int
    left_out: tuple[str, ...] = ()
    """The unclaimed files that it lacks."""


def parts_of(state: RunState, committed: Committed | None, *, per_step: bool, with_unclaimed: bool) -> list[Part]:
    """Return a run's work in order, less what an earlier commit took from its ledger."""
    ledger = state.ledger
    start = committed.checkpoint if committed else 0
    if state.setup.worktree:
        # Applying a family records all of its changes on the last run, so the others have none.
        if ledger.last_apply and ledger.is_applied and committed is None:
            return [Part(state, list(ledger.last_apply.changes))]
        return [Part(state, [])]

    parts = []
    if committed is None:
        parts.append(Part(state, ledger.inherited(with_unclaimed=with_unclaimed)))
    elif with_unclaimed:
        parts.append(Part(state, _left_out_of(committed, state.ledger)))
    if per_step:
        for checkpoint, titles in _steps_by_checkpoint(state).items():
            if checkpoint > start:
                changes = ledger.own_changes(start, checkpoint, with_unclaimed=with_unclaimed)
                parts.append(Part(state, changes, titles))
                start = checkpoint
    end = _before_hooks(state.ledger, start)
    parts.append(Part(state, ledger.own_changes(start, end, with_unclaimed=with_unclaimed)))
    # A formatter that refused a step's commit would refuse it again, so its changes go with that step.
    for change in ledger.own_changes(end):
        with_the_file = [part for part in parts if any(other.path == change.path for other in part.changes)]
        receiver = with_the_file[-1] if with_the_file else parts[-1]
        receiver.changes.append(change)
    return parts


def unclaimed_changes(ledger: Ledger, committed: Committed | None) -> list[FileChange]:
    """Return a run's unclaimed changes that no earlier commit took."""
    if committed:
        return [*_left_out_of(committed, ledger), *ledger.unclaimed_between(committed.checkpoint)]
    return ledger.all_unclaimed()


def _left_out_of(committed: Committed, ledger: Ledger) -> list[FileChange]:
    earlier = ledger.all_unclaimed(committed.checkpoint)
    return [change for change in earlier if change.path in committed.left_out]


def _before_hooks(ledger: Ledger, start: int) -> int:
    """Return the checkpoint after which only git's hooks have changed anything."""
    end = ledger.checkpoint
    while end > start and ledger.edits[end - 1].cause == "hook":
        end -= 1
    return end


def _steps_by_checkpoint(state: RunState) -> dict[int, list[str]]:
    """Return the titles of the steps that passed and were not rolled back, under the checkpoint after them."""
    steps: dict[int, ScopedStep] = {}
    passed: list[tuple[int, ScopedStep]] = []
    for event in state.folder.events():
        match event:
            case events.Scoped():
                steps = {step.number: step for step in event.steps}
            case events.StepDone() if event.number in steps:
                passed.append((event.checkpoint, steps[event.number]))
            case events.Restarted() | events.Escalated() if event.steps:
                passed = [(checkpoint, step) for checkpoint, step in passed if checkpoint <= event.checkpoint]

    titles: dict[int, list[str]] = {}
    for checkpoint, step in passed:
        if step.name not in state.execution.without_work:
            titles.setdefault(_after_ticks(state.ledger, checkpoint), []).append(step.title)
    return titles


def _after_ticks(ledger: Ledger, checkpoint: int) -> int:
    """Move a checkpoint past the ticks that follow it: a step's box is ticked once the step has passed."""
    edits = ledger.edits
    while checkpoint < len(edits) and edits[checkpoint].cause == "ticks":
        checkpoint += 1
    return checkpoint


_DECODER = msgspec.json.Decoder(Committed)


def record_commit(states: Sequence[RunState], commit: str, left_out: Sequence[str]) -> None:
    for state in states:
        lines.append(_commits_file(state.folder), Committed(commit, state.ledger.checkpoint, tuple(left_out)))


def latest_commit(git: Git, folder: RunFolder) -> Committed | None:
    """Return the latest commit of the run's edits that HEAD descends from."""
    for entry in reversed(list(lines.read(_commits_file(folder), _DECODER))):
        if git.ask("merge-base", "--is-ancestor", entry.commit, "HEAD") is not None:
            return entry
    return None


def _commits_file(folder: RunFolder) -> Path:
    return folder.path / "commits.jsonl"
