"""Writes a plan where people can read it."""

from pathlib import Path

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.tree import Tree, checksum
from planexec.project import Project
from planexec.spelling import slug
from planexec.store.git import Git

FORMAT = 1
_OWN_FOLDER = ".planexec"


def with_provenance(body: str, task: str, planner: str, project: Project, *, labelled: bool = True) -> str:
    """Return a plan under a header that says who wrote it, for what task, and against which files."""
    base = Git(project.root).head() if project.is_git else None
    uncommitted = _uncommitted_checksums(body, project) if base else {}
    provenance = Provenance(
        planexec=FORMAT, task=task, planner=planner, labelled=labelled, base=base, uncommitted=uncommitted
    )
    return write_header(provenance) + body


def _uncommitted_checksums(body: str, project: Project) -> dict[str, str]:
    tree = Tree(project)
    named: set[str] = set()
    for mention in parse(body).mentions:
        named.update(tree.find(mention.path))
    if not named:
        return {}
    uncommitted = named.intersection(Git(project.root).uncommitted())
    return {path: checksum(tree.on_disk(path)) for path in sorted(uncommitted)}


def file_name(text: str) -> str:
    """Return a name for a plan's file, from its title or else its task."""
    plan = parse(text)
    stem = slug(plan.title, fallback="") or slug(plan.task)
    return f"{stem}.md"


def save(text: str, wanted: Path) -> Path:
    """Write to `wanted`, or to the first free name like it. No plan replaces another."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    _hide_own_folder_from_git(wanted)
    path = wanted
    number = 1
    while not _write_if_new(path, text):
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")
    return path


def _hide_own_folder_from_git(path: Path) -> None:
    for folder in path.parents:
        ignore_file = folder / ".gitignore"
        if folder.name == _OWN_FOLDER and not ignore_file.exists():
            ignore_file.write_text("*\n")


def _write_if_new(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
