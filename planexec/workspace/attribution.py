"""Whose edit is it?

Nobody can know who wrote a file while a command ran. It counts as the run's only where the run was meant to write.
Any other such change is unclaimed: it is judged with the run's work, but takes a person's word to revert or commit.
"""

import posixpath
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from planexec import events
from planexec.changes import FileChange
from planexec.paths import Kind, is_source, is_within, kind_of
from planexec.project import Project
from planexec.store.git import Git
from planexec.store.ledger import Ledger
from planexec.workspace.blobs import Blobs
from planexec.workspace.scanner import Scan, Scanner

_MANIFESTS = {
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"), "package.json"),
    **dict.fromkeys(("bun.lock", "bun.lockb"), "package.json"),
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), "pyproject.toml"),
    "Pipfile.lock": "Pipfile",
    "Cargo.lock": "Cargo.toml",
    "go.sum": "go.mod",
    "Gemfile.lock": "Gemfile",
    "composer.lock": "composer.json",
    "mix.lock": "mix.exs",
    "deno.lock": "deno.json",
    "pubspec.lock": "pubspec.yaml",
    "Package.resolved": "Package.swift",
    "flake.lock": "flake.nix",
}
"""By the name of their lock file."""


Ask = Callable[[Mapping[str, str]], bool]
"""Asks a person whether to take some files too, each with the reason for the doubt."""


class Listing(Struct, frozen=True):
    """What the plan lists."""

    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    """Those that it creates or deletes."""
    endings: tuple[str, ...] = ()
    """Where it gives only the end of a new file's path, such as `/util.py`."""
    plan_files: frozenset[str] = frozenset()
    """Those that hold the plan itself."""

    def covers(self, path: str) -> bool:
        return path in self.files or is_within(path, self.folders) or path.endswith(self.endings)


class Attributed(NamedTuple):
    edited: events.Edited | None
    users: list[str]
    """The paths that moved with HEAD."""
    left_by_check: list[str]
    """The untracked paths that a check wrote or removed, which are nobody's work."""


def attribute(
    scanner: Scanner,
    scan: Scan,
    cause: Literal["command", "check"],
    ledger: Ledger,
    listing: Listing,
    *,
    is_alone: bool,
) -> Attributed:
    """Divide what changed during a command or a check. `is_alone` says that nobody else works in the tree."""
    project = scanner.blobs.project
    paths = {change.path for change in scan.changes}
    users, mixed = (set(), set()) if is_alone else scanner.index.moved_with_head(paths)
    own = _claimed(scanner, paths - users - mixed, ledger, listing)
    ignored = (paths - users - own) & scanner.state.saved
    others = paths - users - own - ignored

    left_by_check: set[str] = set()
    unsaved = scan.unsaved
    if cause == "check":
        left_by_check = checks_output_among(others, ledger, project)
        others -= left_by_check
        left_by_check.update(unsaved)
        unsaved = []
    if is_alone:
        own |= others
    else:
        own |= _other_ends_of_renames(own, others, scan.changes)

    edited = describe_edit(
        scanner.blobs,
        cause,
        [change for change in scan.changes if change.path in own or change.path in ignored],
        unclaimed=[change for change in scan.changes if change.path in others and change.path not in own],
        untracked=_losses(scan.changes, left_by_check, ledger, project),
        ignored=ignored,
        unsaved=unsaved,
    )
    earlier_versions = {change.old for change in scan.changes if change.old}
    moved_there = {change.path for change in scan.changes if change.new in earlier_versions}
    return Attributed(edited, sorted(users), sorted(left_by_check - moved_there))


def attribute_to_background(
    scanner: Scanner, changes: list[FileChange], ledger: Ledger, listing: Listing, *, is_alone: bool, during_check: bool
) -> events.Edited | None:
    """Return the entry for what changed between calls, while something that a command started was still running.

    A server may run for a whole step, in which the user edits the plan's files too. So nothing is claimed,
    unless the run is alone in the tree.
    """
    project = scanner.blobs.project
    paths = {change.path for change in changes} - listing.plan_files
    moved_with_head, _ = scanner.index.moved_with_head(paths)
    paths -= moved_with_head
    by_products = (paths & scanner.state.saved) - ledger.own_files
    if during_check:
        by_products |= checks_output_among(paths, ledger, project)

    worked_on = paths - by_products
    work = [change for change in changes if change.path in worked_on]
    losses = _losses(changes, by_products, ledger, project)
    scanner.blobs.copy_borrowed(change.new for change in (*work, *losses))
    if is_alone:
        return describe_edit(scanner.blobs, "command", work, untracked=losses)
    return describe_edit(scanner.blobs, "command", (), unclaimed=work, untracked=losses)


def data_replaced_by(changes: list[FileChange], ledger: Ledger, project: Project) -> list[FileChange]:
    """Return those of the changes during a check that took away a version which git does not have."""
    lost = _losses(changes, {change.path for change in changes}, ledger, project)
    if not (lost and project.is_git):
        return lost
    in_git = {entry.version for entry in Git(project.root).index_entries()}
    return [change for change in lost if change.old not in in_git]


def describe_edit(
    blobs: Blobs,
    cause: events.EditCause,
    changes: Collection[FileChange],
    *,
    unclaimed: Collection[FileChange] = (),
    untracked: Collection[FileChange] = (),
    ignored: Collection[str] = (),
    unsaved: Collection[str] = (),
) -> events.Edited | None:
    """Return the ledger's entry, once the run has its own copy of both sides. Return None for no change."""
    everything = [*changes, *unclaimed, *untracked]
    if not (everything or unsaved):
        return None
    blobs.copy_borrowed(change.old for change in everything)
    # Their commit was rewritten and collected before there was reason to copy them.
    lost = {change.path for change in everything if change.old and not blobs.has(change.old.blob)}
    return events.Edited(
        cause,
        changes=tuple(change for change in changes if change.path not in lost),
        unclaimed=tuple(change for change in unclaimed if change.path not in lost),
        untracked=tuple(change for change in untracked if change.path not in lost),
        ignored=tuple(sorted(ignored)),
        unsaved=(*unsaved, *sorted(lost)),
    )


def _losses(changes: list[FileChange], paths: set[str], ledger: Ledger, project: Project) -> list[FileChange]:
    """Return the changes to these paths that took away a version which no check made, and that was not just moved."""
    made_by_checks = ledger.check_artifacts - ledger.replaced_by_checks
    paths = paths - made_by_checks
    present = {change.new for change in changes}
    replaced = [change for change in changes if change.path in paths and change.old and change.old not in present]
    return [change for change in replaced if kind_of(project.root, change.path) is not Kind.REBUILT]


def _claimed(scanner: Scanner, paths: set[str], ledger: Ledger, listing: Listing) -> set[str]:
    """Return the paths that the plan lists or the executor has edited, and the lock files of such manifests."""
    not_ignored = paths - scanner.state.saved
    listed = (paths & listing.files) | set(filter(listing.covers, not_ignored))
    secrets = listed & scanner.state.ignored  # no confined command can have written these
    claimed = (listed - secrets) | (paths & ledger.own_files)
    return claimed | {path for path in not_ignored if _locks_one_of(path, claimed, listing.files, ledger.own_files)}


def _locks_one_of(path: str, *groups: Collection[str]) -> bool:
    """Say whether `path` is the lock file of one of these manifests. A workspace has one for all that lie below."""
    folder, name = posixpath.split(path)
    if name not in _MANIFESTS:
        return False
    manifests = [other for group in groups for other in group if posixpath.basename(other) == _MANIFESTS[name]]
    return any(is_within(manifest, [folder or "."]) for manifest in manifests)


def _other_ends_of_renames(own: set[str], others: set[str], changes: list[FileChange]) -> set[str]:
    """Return the other ends of the run's renames. To take back only one end would leave the file twice, or nowhere."""
    own_changes = [change for change in changes if change.path in own]
    opposites = {(change.new, change.old) for change in own_changes if None in (change.old, change.new)}
    return {change.path for change in changes if change.path in others and (change.old, change.new) in opposites}


def checks_output_among(paths: set[str], ledger: Ledger, project: Project) -> set[str]:
    """Return those that are taken for a check's reports and logs: they are untracked, and neither work nor source."""
    paths = {path for path in paths - ledger.worked_on if not is_source(path)}
    if paths and project.is_git:
        return paths - Git(project.root).tracked()
    return paths
