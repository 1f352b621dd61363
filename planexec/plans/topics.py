"""What a heading says of its section. A word missing here costs a hint, never a wrong refusal."""

import re
from typing import Literal

from planexec.plans.titles import read_label, without_marks

Topic = Literal["steps", "verification", "excluded", "background"]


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
_TESTS = re.compile(r"\W*(?:tests?|testing)\W*", re.IGNORECASE)
CRITERIA = _any(r"criteria|acceptance|definition of done", "完了条件|受け入れ|成功基準|验收")
CHECKED_BEFOREHAND = re.compile("確認事項|事前確認")
REMAINING = _any(r"remaining|outstanding|left to do|still to do", "残作業|残タスク")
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
LISTS_WORK = _any(r"plan|work|actions?|approach|solution|roadmap|deliverables|fix(?:es)?|execution", "計画|作業|计划")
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
