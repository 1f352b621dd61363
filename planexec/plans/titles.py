"""The words of titles and headings: a step's label and marks, and what a heading says of its section.

A word that is missing here costs a hint, never a wrong result.
"""

import re
import unicodedata
from typing import Literal, NamedTuple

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
TASK_ID = re.compile(r"\W*T-?\d{2,}")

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

Topic = Literal["steps", "verification", "excluded", "background"]
_TESTS = re.compile(r"\W*(?:tests?|testing)\W*", re.IGNORECASE)
CHECKED_BEFOREHAND = re.compile("確認事項|事前確認")
ORDERS_STEPS = re.compile(
    r"""
      (?:task[ ])? dependencies (?:[ ]and[ ]parallel\w+)?
    | (?:execution|implementation) [ ] order
    | parallel (?:i[sz]\w+|[ ]work\w*)? (?:[ ]opportunities)?
    | estimated [ ] effort
    | 依赖关系 | 实施顺序 | 可?并行(?:工作|建议) | 依存関係
    """,
    re.IGNORECASE | re.VERBOSE,
)
# "`src/a.py`", "Modify `a.py` (new)", "src/a.py: round it"
FILE_HEADING = re.compile(r"(?:\w+:? ){0,2}`[^`\s]*[./][^`\s]+`|[\w./-]*(?:/[\w.-]+|\w)\.[a-z]{1,5}(?:$|:| [(—–-])")
# What follows the main word of a heading: "Risks and mitigations", "Notes for reviewers", "Decisions made".
_AFTER_MAIN_WORD = re.compile(
    r"""
    \s* (?: $ | [^\w\s]
          | (?: and|of|for|on|to|from|about|made|log|statement|work|plans?|strategy|considered|considerations
              | enhancements|improvements|ideas|items|tasks|steps|phases|approaches|options
            ) \b
        )
    """,
    re.IGNORECASE | re.VERBOSE,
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


def _any(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Compile a search for any of `words`. `unspaced` is for languages that put no spaces between words."""
    pattern = rf"\b(?:{words})\b"
    if unspaced:
        pattern += f"|{unspaced}"
    return re.compile(pattern, re.IGNORECASE)


_TOPICS: dict[Topic, re.Pattern[str]] = {
    "excluded": _any(
        r"out[ -]of[ -]scope|non-?goals?|not in scope|not doing|scope boundaries|do not|don't|forbidden|future|deferred"
        r"|follow-?ups?|alternatives?|rejected|rollback|hors périmètre|fuera de alcance",
        "対象外|スコープ外|代替案|将来|非目标",
    ),
    "verification": _any(
        r"^(?:(?:manual|automated|automatic|final|overall|end-to-end|how to) )?(?:verif\w+|vérif\w+|validation|testing)"
        r"|test plan|^tests?$|^(?:final )?checks$|criteria|acceptance|definition of done|prüfung|проверка",
        "検証|確認|完了条件|受け入れ|成功基準|验证|验收|검증",
    ),
    "steps": _any(
        r"steps|tasks|to-?dos?|implementation|plan of work|progress|changes|phases|milestones|schritte|umsetzung"
        r"|aufgaben|étapes|pasos|tareas|шаги",
        "実装|手順|タスク|步骤|任务|구현",
    ),
    "background": _any(
        r"context|background|overview|summary|problem|goals?|decisions?|assumptions?|risks?|notes|references?|sources"
        r"|questions|prerequisites|requirements|research|checklist|kontext|contexte|contexto"
        r"|^before(?: you (?:start|begin)| starting)?$",
        "概要|背景|設計判断|前提|参考|リスク",
    ),
}
CRITERIA = _any(r"criteria|acceptance|definition of done", "完了条件|受け入れ|成功基準|验收")
REMAINING = _any(r"remaining|outstanding|left to do|still to do", "残作業|残タスク")
LISTS_WORK = _any(r"plan|work|actions?|approach|solution|roadmap|deliverables|fix(?:es)?|execution", "計画|作業|计划")
# A heading that opens with one of these is an order, and no topic: "Add validation".
_VERB = _any(
    r"creat\w+|new|add(?:ed|s|ing)?|generat\w+|write|introduc\w+|scaffold\w*|modif(?:y|ied|ier|icar)|edit(?:ed)?"
    r"|updated?|changed?|neue?|erstell\w*|anlegen|ändern|anpassen|cré\w+|nouveau|crear|nuevo|criar|novo"
    r"|созда\w+|изменить",
    "作成|新規|新設|追加|生成|変更|修正|更新|編集|新建|创建|新增|修改|생성|수정",
)


def heading_words(title: str) -> str:
    """Return a heading without its number and its marks."""
    words = without_marks(title)
    label = read_label(words)
    if label:
        words = words[label.end :]
    return words.strip(" .:*_)、")


def topic(title: str) -> Topic | None:
    """Return what a section is about. "Task 3: Add validation" is a step, whatever its other words."""
    label = read_label(title)
    if label and label.names_a_step:
        return "steps"
    words = heading_words(title)
    if _VERB.match(words) or len(words.split()) > 5 or FILE_HEADING.match(words):
        return None
    for name, pattern in _TOPICS.items():
        if pattern.search(words):
            return name
    return None


def is_about_tests(title: str) -> bool:
    """Tell whether a heading is just "Tests", under which plans list tests to write."""
    return bool(_TESTS.fullmatch(without_marks(title)))


def is_plainly_about(subject: Topic, title: str) -> bool:
    """Tell "Design notes" and "Future work" from "Notes API", "Deferred loading" and "Checklist", which list work."""
    words = heading_words(title)
    for found in _TOPICS[subject].finditer(words):
        if found[0].lower() == "checklist":
            continue
        is_a_phrase = not found[0].isascii() or " " in found[0] or "'" in found[0]
        if is_a_phrase or _AFTER_MAIN_WORD.match(words, found.end()):
            return True
    return False
