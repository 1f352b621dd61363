"""Gives a worktree that builds on others whole installations, never one with files from two versions of a package."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from planexec.store.git import Git
from planexec.store.worktree import installations, packages
from planexec.store.worktree.copying import Copier, delete, is_behind_link


@dataclass(frozen=True)
class Lineage:
    """The trees from which a worktree has its ignored files."""

    parents: Sequence[Path]
    base: Path
    """The last tree on which all the parents build."""
    earlier: Sequence[Path]
    """Every tree before the parents, the user's included."""


def unmix_installations(root: Path, lineage: Lineage) -> dict[str, list[str]]:
    """Copy afresh each installation on whose versions the trees disagree, from the parents that changed it.

    Return those installations, each with the packages on which even these parents disagree. Only an installer can
    settle that, so such an installation is the first parent's.
    """
    paths: set[str] = set()
    for parent in lineage.parents:
        paths.update(packages.find_installations(parent))
    tracked = Git(root).tracked()

    rivals_by_path = {}
    for path in sorted(paths):
        if is_behind_link(root, path) or any(f"{file}/".startswith(f"{path}/") for file in tracked):
            continue
        versions = {tree: packages.read_versions(tree / path) for tree in (*lineage.parents, *lineage.earlier)}
        if not packages.disagreements(versions.values()):
            continue
        holders = [parent for parent in lineage.parents if (parent / path).is_dir()]
        sources = [parent for parent in holders if versions[parent] != versions[lineage.base]] or holders
        rivals = packages.disagreements(versions[source] for source in sources)
        if rivals:
            sources = sources[:1]
        _copy_afresh(path, sources, root)
        rivals_by_path[path] = rivals
    return rivals_by_path


def _copy_afresh(path: str, sources: Sequence[Path], root: Path) -> None:
    delete(root / path)
    for source in sources:
        copier = Copier(source, root)
        copier.copy_content(path)
        installations.repoint(copier)
