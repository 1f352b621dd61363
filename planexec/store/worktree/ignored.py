"""Copying the ignored files that checks need, which a checkout lacks."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from planexec.project import git_root
from planexec.store.git import Git
from planexec.store.worktree import installations, packages
from planexec.store.worktree.copying import Copier, is_behind_link

_MODULE_SUFFIXES = (".py", ".so")


def copy_usual(copier: Copier, repositories: Iterable[str]) -> None:
    """Copy installed packages, generated modules and what `.worktreeinclude` lists.

    `repositories` is "." and the submodules.
    """
    for repository in repositories:
        for entry in _ignored_entries(copier.source_root, repository):
            _copy_if_needed(copier, entry)
    _copy_active_virtualenv(copier)
    for path in included(copier.source_root):
        if _leads_out(copier.source_root, path):
            copier.copy_content(path)
        else:
            copier.copy(path)
    _finish(copier)


def copy_active_virtualenv(copier: Copier) -> None:
    """Copy the one part of `copy_usual` that only the user's own tree can give."""
    _copy_active_virtualenv(copier)
    _finish(copier)


def copy_named(copier: Copier, paths: Iterable[str]) -> None:
    """Copy the ignored ones of `paths`, and never what a link leads to outside the tree."""
    root = copier.source_root

    @cache
    def has_other_versions(installation: Path | None) -> bool:
        return installation is not None and packages.would_mix(root / installation, copier.target_root / installation)

    for path in _spellings_in_tree(root, paths):
        is_folder_in_both = (root / path).is_dir() and (copier.target_root / path).is_dir()
        # Naming `src/` does not ask for the secrets and caches in it; naming `data/` under `data/*` asks for the data.
        if is_folder_in_both and not is_ignored(root, f"{path}/any-new-file"):
            continue
        for file in _ignored_files(root, path):
            if not _leads_out(root, file) and not has_other_versions(packages.installation_of(root, file)):
                copier.copy(file)
    _finish(copier)


def is_ignored(root: Path, path: str) -> bool:
    """Return whether the repository or submodule that holds `path` ignores it."""
    repository = _repository_of(root, path)
    inner_path = (root / path).relative_to(repository)
    return bool(Git(repository).ignored([str(inner_path)]))


def _finish(copier: Copier) -> None:
    installations.repoint(copier)
    _copy_ignore_rules(copier)


def _ignored_entries(root: Path, repository: str) -> list[Path]:
    """Return the ignored files and folders, without looking inside those folders."""
    status = Git(root / repository).status("--ignored=matching", "--ignore-submodules=all")
    return [Path(repository, entry) for entry in status.ignored]


def _copy_if_needed(copier: Copier, path: Path) -> None:
    source = copier.source_root / path
    if packages.is_installation(source):
        copier.copy_content(str(path))
    elif path.name == "pyvenv.cfg" and path.parent.name:
        # A virtualenv that ignores itself, with a .gitignore of its own, is listed by its contents.
        copier.copy(str(path.parent))
    elif _is_generated_python(source):
        copier.copy(str(path))
    elif path.name == ".gitignore" and (copier.target_root / path.parent).is_dir():
        copier.copy_content(str(path))


def _is_generated_python(path: Path) -> bool:
    """Return whether an editable install needs `path`: its metadata, a `_version.py` or a compiled module."""
    if path.suffix == ".egg-info":
        return True
    return path.suffix in _MODULE_SUFFIXES and path.with_name("__init__.py").exists()


def _copy_active_virtualenv(copier: Copier) -> None:
    """Copy the active virtualenv if it lies deep in an ignored folder, as direnv's does."""
    active = Path(os.environ.get("VIRTUAL_ENV", "/")).resolve()
    if copier.source_root not in active.parents or not installations.is_virtualenv(active):
        return
    path = str(active.relative_to(copier.source_root))
    if not (copier.target_root / path).exists():
        copier.copy(path)


def included(root: Path) -> list[str]:
    """Return the files that match a pattern in `.worktreeinclude` and are also ignored."""
    if not (root / ".worktreeinclude").is_file():
        return []
    git = Git(root)
    matching = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
    files = [path for path in matching if not path.endswith("/")]  # other repositories end in a slash
    return sorted(git.ignored(files))


def _spellings_in_tree(root: Path, paths: Iterable[str]) -> list[str]:
    """Return each path that stays in the tree, and for one that goes through a link also the real one."""
    found = []
    for path in paths:
        if "\0" in path or _leads_out(root, path):
            continue
        for spelling in (os.path.normpath(root / path), os.path.realpath(root / path)):
            if root in Path(spelling).parents and os.path.lexists(spelling):
                found.append(os.path.relpath(spelling, root))
    return [path for path in dict.fromkeys(found) if not is_behind_link(root, path)]


def _ignored_files(root: Path, path: str) -> list[str]:
    """Return the ignored files at or under `path`."""
    repository = _repository_of(root, path)
    git = Git(repository, "--literal-pathspecs")
    files = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", str(root / path))
    return [os.path.relpath(repository / file, root) for file in files if not file.endswith("/")]


def _copy_ignore_rules(copier: Copier) -> None:
    """Copy the files of rules that keep the copies ignored, where those are not in the worktree yet."""
    folders = {os.path.dirname(path) for path in copier.copied}
    for folder in list(folders):
        folders.update(str(parent) for parent in Path(folder).parents)
    for folder in sorted(folders):
        rules = str(Path(folder, ".gitignore"))
        if os.path.exists(f"{copier.source_root}/{rules}") and not os.path.lexists(copier.target_root / rules):
            _copy_unless_tracked(copier, rules)
    own_rules = Git(copier.source_root).ask("config", "--type=path", "core.excludesFile")
    if own_rules and not os.path.isabs(own_rules) and not _leads_out(copier.source_root, own_rules):
        copier.copy_content(os.path.normpath(own_rules))


def _copy_unless_tracked(copier: Copier, path: str) -> None:
    """Copy an ignored file. A tracked one that is missing was deleted by the run, and must stay so."""
    if is_ignored(copier.source_root, path):
        copier.copy_content(path)


def _repository_of(root: Path, path: str) -> Path:
    repository = git_root((root / path).parent)
    if repository and repository.is_relative_to(root):
        return repository
    return root


def _leads_out(root: Path, path: str) -> bool:
    return not Path(os.path.realpath(root / path)).is_relative_to(root)
