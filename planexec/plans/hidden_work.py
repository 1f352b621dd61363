"""Whether a plan whose steps are all ticked can be called finished without anybody reading it."""

import re

from planexec.plans import vocabulary
from planexec.plans.document import Plan
from planexec.plans.outline import Block, Section, outline
from planexec.plans.shapes import lists

_CODE = re.compile(r"`[^`]*`")
_OPEN_BOX = re.compile(r"(?<![\w\]])\[[ /~>-]?\](?![(\[])|[☐⬜🔲]")  # not `string[]` or a link
_ITEM_WITH_OPEN_BOX = re.compile(r"^[ \t]*[-*+] \[ \] ", re.MULTILINE)


def may_hide_work(plan: Plan) -> bool:
    """Tell whether a plan has an open box, or text beside its steps, anywhere that is not plainly background."""
    if plan.is_labelled:
        return False
    first_step = next((step for step in plan.steps if step.end > step.line), None)
    for block in outline(plan.body, plan.first_body_line).blocks:
        if lists.is_plainly_no_work(block.section):
            continue
        if _has_open_box(block):
            return True
        # Todos stand for the whole text below them, and the words under the title introduce the steps.
        is_introduction = first_step is None or (block.section.level <= 1 and block.line < first_step.line)
        if not is_introduction and plan.step_at(block.line) is None and _may_describe_work(block):
            return True
    return False


def _has_open_box(block: Block) -> bool:
    if block.kind == "code":
        return bool(_ITEM_WITH_OPEN_BOX.search(block.text))  # a stray fence or indent makes code of a list
    return bool(_OPEN_BOX.search(_CODE.sub("", block.text)))


def _may_describe_work(block: Block) -> bool:
    is_ticked_box = block.item is not None and block.item.box is not None
    if block.kind == "heading" or is_ticked_box:
        return False
    is_about_checks = block.section.topic == "verification" and not vocabulary.is_about_tests(block.section.title)
    return not is_about_checks and not _only_orders_steps(block.section)


def _only_orders_steps(section: Section | None) -> bool:
    """Tell whether a section is under a heading such as "Dependencies", with which OpenSpec's lists often end."""
    while section:
        if vocabulary.ORDERS_STEPS.fullmatch(vocabulary.heading_words(section.title)):
            return True
        section = section.parent
    return False
