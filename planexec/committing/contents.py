"""Works out what each file holds after each part, by making the runs' edits again on HEAD's version."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from planexec.changes import FileChange, Version
from planexec.committing import record
from planexec.committing.parts import Part
from planexec.committing.repository import Files, Repository
from planexec.errors import Status, Stop
from planexec.spelling import list_some
from planexec.store.journal import Journal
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
    final: Files = field(default_factory=dict)
    wholly_the_runs: set[str] = field(default_factory=set)
    """The files that on disk are just what will be committed."""
    left_out: dict[str, str] = field(default_factory=dict)

    def passes_through(self, path: str, version: Version | None) -> bool:
        """Say whether some part leaves a file as `version`."""
        return any(path in files and files[path] == version for files in self.by_part)


def build_contents(repository: Repository, parts: list[Part], journals: list[Journal]) -> Contents:
    """Return the files of each part. Raise Stop if the run's change to a file rests on uncommitted work."""
    edits = _edits_by_file(repository, parts)
    contents = Contents(parts, [{} for _ in parts], left_out=repository.cannot_hold(edits))
    paths = sorted(edits.keys() - contents.left_out.keys())
    repository.prepare_to_convert(paths)
    plans = _plan_files(journals)
    rewrites = record.rewrites(repository, journals[-1])

    inseparable = []
    for path in paths:
        on_disk = repository.on_disk(path)
        if on_disk == repository.in_base(path):
            continue  # it has been committed, or taken back
        history = [_Edit(edit.part, repository.convert_change(edit.change)) for edit in edits[path]]
        if on_disk == history[0].change.old:
            continue  # taken back, to a version with uncommitted edits
        versions = _replay(repository, history)
        if versions is None and path in plans:
            contents.left_out[path] = "the plan itself is not committed"
        elif versions is None:
            inseparable.append(path)
        elif versions:
            _add_file(contents, path, versions, rewrites[path], repository.in_base(path))
            if path in contents.final and contents.final[path] == on_disk:
                contents.wholly_the_runs.add(path)

    if inseparable:
        cause = (
            "Nothing was committed, because the run's changes cannot be separated from other uncommitted ones in:"
            f" {list_some(inseparable)}."
        )
        raise Stop(Status.FAILED, cause, "Commit those files with git, then `planexec commit` for the rest.")
    return contents


def _edits_by_file(repository: Repository, parts: list[Part]) -> dict[str, list[_Edit]]:
    """Return each file's edits in order, and gather their versions from the runs' own stores."""
    edits: dict[str, list[_Edit]] = defaultdict(list)
    for number, part in enumerate(parts):
        source = Blobs(repository.project, part.journal.folder.snapshots)
        for path, history in merge.by_file(part.changes).items():
            repository.blobs.copy_changes(source, history)
            edits[path] += [_Edit(number, change) for change in history]
    return edits


def _replay(repository: Repository, history: list[_Edit]) -> dict[int, Version | None] | None:
    """Return a file's version after each part that changes it, or None if an edit does not fit HEAD's version."""
    version = repository.in_base(history[0].change.path)
    versions = {}
    for edit in _not_yet_in(version, history):
        version, is_clean = merge.apply(repository.blobs, edit.change, version)
        if not is_clean:
            return None
        versions[edit.part] = version
    return versions


def _not_yet_in(committed: Version | None, history: list[_Edit]) -> list[_Edit]:
    """Return the edits after the last moment at which the file was just as it is committed."""
    for position in reversed(range(len(history))):
        change = history[position].change
        if change.new == committed:
            return history[position + 1 :]
        if change.old == committed:
            return history[position:]
    return history


def _add_file(
    contents: Contents,
    path: str,
    versions: dict[int, Version | None],
    rewrites: list[FileChange],
    committed: Version | None,
) -> None:
    """Put a file's versions in their parts, the last as any hook has rewritten it."""
    last_part = max(versions)
    for rewrite in rewrites:
        if rewrite.old == versions[last_part]:
            versions[last_part] = rewrite.new
    if versions[last_part] == committed:
        return
    contents.final[path] = versions[last_part]
    previous = committed
    for part, version in versions.items():
        if version != previous:
            contents.by_part[part][path] = version
        previous = version


def _plan_files(journals: list[Journal]) -> set[str]:
    """Return the plans that lie in the tree. Their ticks are no reason to refuse a commit."""
    paths = set()
    for journal in journals:
        origin = journal.setup.origin
        for shown in journal.planning.paths:
            file = (origin.workdir / shown).resolve()
            if file.is_relative_to(origin.root):
                paths.add(file.relative_to(origin.root).as_posix())
    return paths
