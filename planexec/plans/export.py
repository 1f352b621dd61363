"""Writes a plan where people can read it."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from planexec.plans.document import parse
from planexec.plans.drift import checksum
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.tree import Tree
from planexec.project import Project
from planexec.spelling import slug
from planexec.store.git import Git

FORMAT = 1
_OWN_FOLDER = ".planexec"


def with_provenance(body: str, task: str, planner: str, project: Project, *, labelled: bool = True) -> str:
    git, tree = Git(project.root), Tree(project)
    base = git.head() if project.is_git else None
    named = {path for mention in parse(body).mentions for path in tree.find(mention.path)} if base else set()
    dirty = sorted(named.intersection(git.uncommitted())) if named else []
    uncommitted = {path: checksum(tree.on_disk(path)) for path in dirty}
    header = Provenance(
        planexec=FORMAT, task=task, planner=planner, labelled=labelled, base=base, uncommitted=uncommitted
    )
    return write_header(header) + body


def file_name(text: str) -> str:
    plan = parse(text)
    return f"{slug(plan.title, '') or slug(plan.task)}.md"


def save(text: str, wanted: Path) -> Path:
    """Write to `wanted`, or to the first free name like it. No plan replaces another."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for folder in wanted.parents:
        if folder.name == _OWN_FOLDER and not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    for number in count(1):
        path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
        with suppress(FileExistsError), path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
            break
    return path
