"""What a plan of XML tasks says in elements, which outweighs whatever its prose seems to say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from planexec.plans.mentions import Basis, Mention
from planexec.plans.outline import Block, Outline, Section
from planexec.plans.paths import paths_in_list
from planexec.plans.shapes import xml_tasks
from planexec.plans.shapes.span import Span, covers

_REMARK = re.compile(r"(?<![^\s,])\([^()]*\)(?!/)|\s[—–#].*")  # "(if needed)"; not the `(auth)/` of a route
_PLAIN_REMARK = re.compile(r"\((?:new|created?|modif\w+|updated?|deleted?)\)", re.IGNORECASE)
_ONLY_LOOKS = re.compile(
    r"\b(?:v[eé]rif\w+|validate|validar|confirm|audit|review|check|run|smoke|gates?|провер\w+)\b|验证|検証|確認",
    re.IGNORECASE,
)
_OPENS_BY_LOOKING = re.compile(r"\W*(?:verify|confirm|audit|review|check|ensure)\b", re.IGNORECASE)
_MAY_CHANGE_NOTHING = re.compile(r"\bno (?:\w+ )?(?:changes?|edits?|modifications?)\b|\bif already\b", re.IGNORECASE)


def task_mentions(in_prose: Sequence[Mention], tasks: Sequence[Span], outline: Outline) -> list[Mention]:
    """Return the `<files>` of the tasks, and the other paths as merely named."""
    listed: list[Mention] = []
    to_read: set[int] = set()
    without_files = []
    for task in tasks:
        elements = xml_tasks.children(outline, task.lines, "files")
        elements = elements or xml_tasks.children(outline, task.lines, "file")
        if not elements:
            without_files.append(task)
        for element in elements:
            listed += _listed_files(element, task, outline)
        for element in xml_tasks.children(outline, task.lines, "read_first"):
            to_read.update(element.lines)

    listed_places = {(mention.path, mention.line) for mention in listed}
    others = []
    for mention in in_prose:
        if (mention.path, mention.line) in listed_places:
            continue
        if mention.line in to_read:
            others.append(mention._replace(intent=None, basis="prose", passive=True))
        elif covers(without_files, mention.line):
            others.append(mention)
        else:
            others.append(mention._replace(intent=None, basis="prose"))
    return sorted([*listed, *others], key=lambda mention: mention.line)


def header_mentions(files: Sequence[str], mentions: Sequence[Mention]) -> list[Mention]:
    """Return the files that only the front matter lists. It does not say which task changes them."""
    known = {mention.path for mention in mentions}
    paths = [path for path in paths_in_list(" ".join(files)) if path not in known]
    return [Mention(path, 1, intent=None, maybe_new=True, passive=False, may_delete=True) for path in paths]


def blocks_with_final_checks(blocks: Sequence[Block], tasks: Sequence[Span], outline: Outline) -> list[Block]:
    """Return the blocks outside the tasks, with those of `<verification>` as a section of that name."""
    verification = Section("Verification", topic="verification")
    verification_lines: set[int] = set()
    for element in xml_tasks.children(outline, outline.all_lines, "verification"):
        verification_lines.update(element.lines)

    outside = []
    for block in blocks:
        if covers(tasks, block.line):
            continue
        if block.line in verification_lines:
            outside.append(replace(block, section=verification))
        elif block.section.topic == "verification":
            outside.append(block)
    return outside


def _listed_files(files: xml_tasks.Element, task: Span, outline: Outline) -> Iterator[Mention]:
    basis: Basis = "list"
    if _has_caveats(files.text) or _may_change_nothing(task, outline):
        basis = "hedged list"
    for number, line in enumerate(files.text.split("\n"), files.line):
        entries = _REMARK.sub(" ", xml_tasks.TAG.sub(" ", line))
        for path in paths_in_list(entries):
            # The list says that a file changes, and not whether it is there yet.
            yield Mention(path, number, "modify", maybe_new=True, passive=False, may_delete=False, basis=basis)


def _has_caveats(files: str) -> bool:
    """Tell whether a list holds more than paths, such as a glob or "(if needed)"."""
    entries = _PLAIN_REMARK.sub(" ", xml_tasks.TAG.sub(" ", files))
    words = [word for word in re.split(r"[\s,]+", entries) if word.strip("-*")]
    return not all(paths_in_list(word) for word in words)


def _may_change_nothing(task: Span, outline: Outline) -> bool:
    is_for_a_person = "checkpoint" in outline.source(task.line).partition(">")[0]
    action = xml_tasks.text_of(outline, task, "action")
    only_looks = _ONLY_LOOKS.search(task.title) or _OPENS_BY_LOOKING.match(action)
    return is_for_a_person or bool(only_looks or _MAY_CHANGE_NOTHING.search(action))
