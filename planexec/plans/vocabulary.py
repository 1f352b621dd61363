"""The words by which plans signal their parts. A word missing here costs a hint, never a wrong refusal."""

import re
from typing import Literal

Topic = Literal["steps", "verification", "excluded", "background"]
Intent = Literal["create", "modify", "delete"]


def _any(words: str, unspaced: str = "") -> re.Pattern[str]:
    """`unspaced` is for languages that put no spaces between words."""
    return re.compile(rf"\b(?:{words})\b" + (f"|{unspaced}" if unspaced else ""), re.IGNORECASE)


STEP_WORD = _any(
    r"step|task|phase|unit|milestone|stage|part|chunk|schritt|aufgabe|étape|tâche|paso|tarea|fase|passo|etapa|шаг|этап",
    "ステップ|フェーズ|タスク|手順|步骤|阶段|任务|단계",
)
NUMBERED = re.compile(r"[\W_]*(?:\[[ xX]\][\W_]*)?(?:([^\W\d_]{1,12})[ -]?)?(\d{1,4})((?:\.\d+)*)(?![\d/-]|[a-z]{2})")
DONE = re.compile(r"^[\W\d]*(?:✅|✔|\[[xX]\] )|^~~.*~~$|(?:✅|✔\ufe0f?| [(\[](?i:x|done|completed?)[)\]])$")
TESTS = re.compile(r"\W*(?:tests?|testing)\W*", re.IGNORECASE)

_TOPICS: dict[Topic, re.Pattern[str]] = {
    "excluded": _any(
        r"out[ -]of[ -]scope|non-?goals?|not in scope|not doing|scope boundaries|do not|don't|forbidden|future|deferred"
        r"|follow-?ups?|alternatives?|rejected|rollback|hors périmètre|fuera de alcance",
        "対象外|スコープ外|代替案|将来|非目标",
    ),
    "verification": _any(
        r"^(?:(?:manual|automated|automatic|final|overall|end-to-end|how to) )?(?:verif\w+|vérif\w+|validation|testing)"
        r"|test plan|^tests?$|^checks$|criteria|acceptance|definition of done|prüfung|проверка",
        "検証|確認|完了条件|受け入れ|成功基準|验证|验收|검증",
    ),
    "steps": _any(
        r"steps|tasks|to-?dos?|implementation|plan of work|progress|changes|phases|milestones|schritte|umsetzung"
        r"|aufgaben|étapes|pasos|tareas|шаги",
        "実装|手順|タスク|步骤|任务|구현",
    ),
    "background": _any(
        r"context|background|overview|summary|problem|goals?|decisions?|assumptions?|risks?|notes|references?|sources"
        r"|questions|prerequisites|requirements|research|checklist|kontext|contexte|contexto",
        "概要|背景|設計判断|前提|参考|リスク",
    ),
}

INTENTS: dict[Intent, re.Pattern[str]] = {
    "create": _any(
        r"creat\w+|new|add(?:ed|s|ing)?|generat\w+|write|introduc\w+|scaffold\w*|neue?|erstell\w*|anlegen|cré\w+"
        r"|nouveau|crear|nuevo|criar|novo|созда\w+",
        "作成|新規|新設|追加|生成|新建|创建|新增|생성",
    ),
    "modify": _any(
        r"modif(?:y|ied|ier|icar)|edit(?:ed)?|updated?|changed?|ändern|anpassen|изменить",
        "変更|修正|更新|編集|修改|수정",
    ),
    "delete": _any(r"deleted?|removed?|löschen|supprimer|eliminar|удалить", "削除|删除|삭제"),
}
MOVES = _any(r"renam\w+|mov(?:e|es|ed|ing)|extract\w*|split|cop(?:y|ies)", "→|->|=>|移動|リネーム")
NEGATION = _any(r"not|don't|never|no|without|unchanged|untouched|avoid|nicht|kein\w*|pas", "しない|不要|禁止")
TENTATIVE = _any(r"if|optional\w*|maybe|may|might|or|e\.g|example|such as|tbd", "必要に応じ|場合")
ONLY_RUNS = _any(r"run|runs|pass|passes|passing|fails?|failing|green|see|read")
WORKS_ON = _any(r"extend|adjust|implement\w*|cover|rewrite|^\W*tests?(?=\W*:)", "実装")
FORBIDS = _any(r"(?:do|must|should) not|don't(?! forget)|never|avoid", "しない|禁止")
REMAINING = _any(r"remaining|outstanding|left to do|still to do", "残作業|残タスク")
WANTS_A_FAILURE_FIXED = re.compile(
    r"\b(?:failing|broken|red) (?:\w+ )?(?:tests?|suite|build|checks?|ci)\b", re.IGNORECASE
)
_TEST_WORK = re.compile(
    r"\b(?:add|update|write|extend|adjust)\b[^.\n]{0,40}\btests?\b|テスト.{0,8}(?:追加|更新|作成)", re.I
)
NOTHING_TO_DO = re.compile(r"^[\W_]*nothing[ _]to[ _]do\b", re.IGNORECASE | re.MULTILINE)


def topic(title: str) -> Topic | None:
    """What a section is about. "Task 3: Add validation" is a step, whatever its other words."""
    numbered = NUMBERED.match(title)
    if numbered and numbered[1] and STEP_WORD.fullmatch(numbered[1]):
        return "steps"
    words = (title[numbered.end() :] if numbered else title).strip(" .:*_)")
    if len(words.split()) > 5 or INTENTS["create"].match(words) or INTENTS["modify"].match(words):
        return None
    return next((name for name, pattern in _TOPICS.items() if pattern.search(words)), None)


def asks_for_tests(text: str) -> bool:
    """As in "add tests for this", and not as in "do not update the tests"."""
    around = (text[max(0, found.start() - 30) : found.end() + 6] for found in _TEST_WORK.finditer(text))
    return any(not NEGATION.search(words) for words in around)
