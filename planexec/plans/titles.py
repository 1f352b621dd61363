"""The parts of a step's title that are not its words: its label, and the marks that call it done."""

import re
import unicodedata
from typing import NamedTuple

STEP_WORDS = (
    "step|task|phase|unit|milestone|stage|part|chunk|schritt|aufgabe|étape|tâche|paso|tarea|fase|passo|etapa|шаг|этап"
    "|ステップ|フェーズ|タスク|手順|步骤|步驟|阶段|任务|단계"
)
_STEP_WORD = re.compile(STEP_WORDS, re.IGNORECASE)
_GROUP_WORD = re.compile("|phase|milestone|stage|part|fase|этап|フェーズ|阶段|階段|段階|部分")
_OPENING = r"[\W_]* (?:\[[ xX]\][\W_]*)?"  # emphasis, an emoji or a box
_HAN_NUMBER = "[一二三四五六七八九十]{1,3}"
_NUMBER_IN_DIGITS = re.compile(
    rf"""{_OPENING}
    (?:(?P<word>[^\W\d_]{{1,12}})[ -]?)?    # "Task ", "T"
    (?P<number>\d{{1,4}})
    (?P<subnumber>(?:\.\d+)*)
    (?![\d/-]|[a-z]{{2}})                   # not a date, and not "2nd"
    """,
    re.VERBOSE,
)
_NUMBER_IN_WORDS = re.compile(
    rf"""{_OPENING} (?:
        第 \s* (?:{_HAN_NUMBER}|\d{{1,3}}) \s* (?P<word_after>步骤?|阶段|階段|段階|部分)    # 第一步
      | (?P<word_before>(?i:{STEP_WORDS})) \s*
        (?: {_HAN_NUMBER}                                                                 # 步骤一
          | \b (?:[A-H]|[IVX]{{1,4}}|(?i:one|two|three|four|five|six|seven|eight|nine|ten))
            (?=[*\s]*(?:[:.)—–]|-\s|$))                                                   # Phase B:
        )
      | {_HAN_NUMBER} (?=、)
    )""",
    re.VERBOSE,
)
_AFTER_LABEL = re.compile(r"[a-z]?\b[*_ ]*(?:[.:)：、](?!\d)|[—–-]\s)|[.:)：、]")
TASK_ID = re.compile(r"\W*T\d{2,}")

DONE_MARK = re.compile(
    r"""
      [ ][✅✔]\ufe0f? (?:[ ](?i:done|completed?)(?=[\s*]*$))? (?![^\s*])    # with the space that came with it
    | [✅✔]\ufe0f?[ ]?
    | [ ][(\[](?i:done|completed?)[)\]]
    | [ ]\([xX]\)(?=[\s*]*$)
    | ~~
    """,
    re.VERBOSE,
)
BOX = re.compile(r"(?<![^\s*|~])\[(?P<mark>[ xX])\](?![^\s*|~])")
_OPEN_MARK = re.compile("[⬜☐🔲⏳🚧❌]\ufe0f?")
_SAYS_DONE = re.compile(
    r"""
      ^[\W\d]* (?:✅|✔|\[[xX]\][ ])
    | ^~~.*~~$
    | (?:✅|✔\ufe0f?|[ ][(\[](?i:x|done|completed?)[)\]])$
    """,
    re.VERBOSE,
)


class Label(NamedTuple):
    """What numbers a title: "Task 2", "T017", "2.1" or "第一步"."""

    word: str
    number: str
    subnumber: str
    """The ".1" of "2.1"."""
    end: int
    names_a_step: bool
    """Its word is one such as "Step" or "Task"."""


def read_label(title: str) -> Label | None:
    """Return the label that a title opens with. "Add 3 tests" seems to have one too: only its neighbours can tell."""
    found = _NUMBER_IN_WORDS.match(title)
    if found:
        word = found["word_after"] or found["word_before"] or ""
        return Label(word.lower(), found[0], "", found.end(), names_a_step=bool(word))
    found = _NUMBER_IN_DIGITS.match(title)
    if not found:
        return None
    word = found["word"] or ""
    names_a_step = bool(_STEP_WORD.fullmatch(word))
    return Label(word.lower(), found["number"], found["subnumber"], found.end(), names_a_step)


def names_a_group(title: str) -> bool:
    """Tell whether a heading is merely numbered, or has a label such as "Phase 2" that may stand over many steps."""
    label = read_label(title)
    return bool(label and _GROUP_WORD.fullmatch(label.word))


def says_done(title: str) -> bool:
    """Tell whether a title is struck out, or opens or closes with a mark such as ✅."""
    first_line = title.partition("\n")[0]
    return bool(_SAYS_DONE.search(first_line[:300].strip("* ")))


def is_struck_out(title: str) -> bool:
    """Tell whether all of a title, bar its label and its marks, is struck out."""
    before, *rest = title.partition("\n")[0].split("~~")
    if len(rest) != 2:
        return False
    return not any(map(str.isalnum, own_words(before, is_heading=True) + rest[1]))


def without_marks(title: str) -> str:
    """Return a title without its boxes, done marks and bold type."""
    for pattern in (BOX, DONE_MARK, _OPEN_MARK):
        title = pattern.sub("", title)
    return title.replace("**", "").strip()


def even_spelling(text: str) -> str:
    """Return a text with single spaces, and with its accents in one of the two ways that editors save them."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def own_words(title: str, *, is_heading: bool = False) -> str:
    """Return what is left of a title when its marks, its label and its spacing are taken away."""
    words = even_spelling(without_marks(title))
    label = read_label(words)
    if label and _is_surely_a_label(label, words, is_heading):
        separator = _AFTER_LABEL.match(words, label.end)
        words = words[separator.end() if separator else label.end :]
    return words.strip()


def _is_surely_a_label(label: Label, title: str, is_heading: bool) -> bool:
    """Tell "Fix 2: ..." and "2.1 ..." from "Add 3 tests" and "404 page", whose numbers are among their words."""
    if label.names_a_step or TASK_ID.match(title):
        return True
    if not label.word and (label.subnumber or is_heading):
        return True
    return len(label.number) <= 3 and bool(_AFTER_LABEL.match(title, label.end))
