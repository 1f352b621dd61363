"""The files that a plan names. Only a label says what is to happen to one: a verb in a sentence does not."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import unquote

from planexec.plans import shapes, xml_tasks
from planexec.plans.outline import Block, Outline, Span, covers, split_checkbox

Intent = Literal["create", "modify", "delete"]

_LABEL_WORDS: dict[Intent, str] = {
    "create": "create created new neu erstellen créer crear criar создать 作成 新規 新建 创建 新增 생성",
    "modify": "modify modified edit update change ändern modifier modificar изменить 変更 修正 修改 수정",
    "delete": "delete deleted remove löschen supprimer eliminar удалить 削除 删除 삭제",
}
_INTENTS = {word: intent for intent, words in _LABEL_WORDS.items() for word in words.split()}
# "Modify:", "**Files to create:**", "New file:"
_LABEL = re.compile(r"[\W\d_]*(?:files? (?:to )?)?(?P<word>[^\W\d_]+)(?: files?)?[*_ ]*[:：]", re.IGNORECASE)
# One word after a path: "(new)", "— modify", "| Delete |", "[new file]".
_TAG = re.compile(
    r"""
    [\s*_]* (?:[(（\[|] | [—–:-]\s) [\s*_]*
    (?P<word>[^\W\d_]+) (?:[ ]file)?
    [\s*_]* (?:[)）\]|:,] | $)
    """,
    re.VERBOSE,
)
_HEDGE = re.compile(
    r"\b(?:if|unless|optional\w*|may(?:be)?|might|possibly|(?:as|when|where) needed|no changes?|already|only|or)\b",
    re.IGNORECASE,
)
_NO_WORDS = re.compile(r"(?:[\W_]|\band\b)*")
_REMARK = re.compile(r"(?<![^\s,])\([^()]*\)(?!/)|\s[—–#].*")  # "(if needed)"; not the `(auth)/` of a route

_LATIN = r"A-Za-z0-9_\u00c0-\u024f\u0300-\u036f"  # not \w: Japanese prose touches a path with no space between
_CANDIDATE = re.compile(
    rf"""
      \[ (?P<link_text>[^\[\]\n]{{0,200}}) \]
      \( (?: <(?P<spaced_link>[^<>\n]{{1,300}})> | (?P<link>[^()\s]{{1,300}}) ) \)
    | `(?P<code>[^`\n]{{1,300}})`
    | (?<![{_LATIN}./@:\\~$*{{}}<>\]-])    # not the end of a URL, a glob or a variable
      (?P<bare> [{_LATIN}.] [{_LATIN}./\[\]-]{{0,300}} \.[A-Za-z][A-Za-z0-9]{{0,9}}
             | \.[a-z]+ignore | Dockerfile | Makefile
      )
      (?! [{_LATIN}/*{{-] | <(?!/) | \.[a-z] )    # not the start of something longer
    """,
    re.VERBOSE,
)
_PLACE_IN_FILE = re.compile(
    r"""(?:
      ::.*                    # a.py::test_b
    | \#.*                    # a.md#usage
    | :L?\d[\d,:L~ –-]*       # a.py:12-30
    | (?<=\.\w\w):[\w.()]+    # a.py:main()
    )$""",
    re.VERBOSE,
)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_NOT_A_PATH = re.compile(
    r"""
      [*?<>{}|="';,:\\\x00-\x1f]     # a glob, a placeholder or code
    | ^\$ | \$(?![a-z.])             # a variable, but not the `routes/$id.tsx` of a router
    | \.\.\. | …
    | ^[-~@/]                        # an option, a package or a place outside the project
    | \(\)
    | ^(?i:n/a)$
    """,
    re.VERBOSE,
)
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,9}$")
_STARTS_WITH_PROGRAM = re.compile(r"(?:[a-z][a-z0-9-]*|\./\S+) ")
_NOT_A_FILE_NAME = re.compile(
    r"""
      \.(?!env$|\w*rc$)\w{1,4}                # an extension alone: .e2e, but not .env or .zshrc
    | [^/]+\.(?!Rmd$)(?=[a-z0-9]*[A-Z])\w{3,}  # a symbol: Language.RUST, res.statusCode
    """,
    re.VERBOSE,
)
_PHRASE = re.compile(
    r"""
      [ ]-                                    # an option
    | [^\W\d]\.[^\W\d]\w*[ ]                  # a word that has a dot of its own: "a.py and b.py"
    | ^[^/]*\b(?:to|from|import|as|in)[ ]     # "import a from b.js"
    """,
    re.VERBOSE,
)
_LIST_SEPARATOR = re.compile(r"\s|,(?![^{}]{0,200}\})")  # not the comma of {a,b}
# In prose these could be symbols: "App.entitlements", ".python-version", "Procfile".
_UNUSUAL_FILE_NAME = re.compile(r"[\w.-]*\.[a-z][\w-]{4,}|[A-Z][a-z]+file")
_CITED_LINE = re.compile(r"(?::L?|#L)(\d{1,7})(?![\w.])")
_NAMES_WITHOUT_EXTENSION = {"Makefile", "Dockerfile", "Justfile", "justfile", "Gemfile", "Rakefile", "LICENSE"}


class Mention(NamedTuple):
    path: str
    line: int
    intent: Intent | None = None
    """What a label says, as in "Modify: `a.py`" and "`a.py` (new)"."""
    is_firm: bool = False
    """Our planner gave the label, or no remark such as "if needed" takes it back."""
    is_listed: bool = False
    """It is in a list of files to change, which does not say whether it is there yet, or that each must change."""
    is_aside: bool = False
    """It is named where no work is described, such as under "Out of scope"."""
    cited_line: int | None = None
    """The line of the file that it points at, as in `app.py:150-170`."""


def find_mentions(outline: Outline, lines_of_checks: Collection[int], *, by_planexec: bool) -> list[Mention]:
    """Return every path that is named outside code and checks. `by_planexec` says that our planner wrote the plan."""
    mentions: list[Mention] = []
    for block in outline.blocks:
        if block.kind == "code":
            continue
        _, text = split_checkbox(block.text)
        for number, line in enumerate(text.split("\n"), block.line):
            if number not in lines_of_checks and ("." in line or "`" in line):
                in_line = _in_line(line, number, block.lead, by_planexec)
                mentions += [_in_its_section(mention, block) for mention in in_line]
    return mentions


def _in_line(line: str, number: int, lead: str, by_planexec: bool) -> list[Mention]:
    # A label holds for a whole series, "Modify: `a.py`, `b.py` and `c.py`", and may stand above its list.
    label = _LABEL.match(line)
    series_intent = _intent(label or _LABEL.fullmatch(lead.rstrip("*_ ")))
    position = label.end() if label and series_intent else 0
    is_hedged = bool(_HEDGE.search(_CANDIDATE.sub(" ", line)))
    mentions = []
    for candidate in _CANDIDATE.finditer(line, position):
        if not _NO_WORDS.fullmatch(line, position, candidate.start()):
            series_intent = None
        tag = _TAG.match(line, candidate.end())
        position = tag.end() if tag and _intent(tag) else candidate.end()
        intent = _intent(tag) or series_intent
        is_firm = intent is not None and not is_hedged
        if by_planexec:
            is_firm = series_intent is not None  # the one kind of label that our planner is told to write
        for path in _paths_in(candidate, is_labelled=intent is not None):
            mentions.append(Mention(path, number, intent, is_firm, cited_line=_cited_line(candidate)))
    return mentions


def _intent(label: re.Match[str] | None) -> Intent | None:
    return _INTENTS.get(label["word"].lower()) if label else None


def _in_its_section(mention: Mention, block: Block) -> Mention:
    """Mark a mention as an aside if its section holds no work. A label is an order anywhere but out of scope."""
    item = block.item
    is_in_a_task = item is not None and item.box is not None and shapes.may_be_work(item)
    if is_in_a_task or block.section.may_hold_work or (mention.intent and block.section.topic != "excluded"):
        return mention
    return mention._replace(intent=None, is_firm=False, is_aside=True)


def with_listed_files(
    named: Sequence[Mention], tasks: Sequence[Span], in_header: Sequence[str], outline: Outline
) -> list[Mention]:
    """Return the mentions of a plan of XML tasks, whose `<files>` outweigh its other labels."""
    listed: list[Mention] = []
    without_files = []
    for task in tasks:
        elements = xml_tasks.children(outline, task.lines, "files") or xml_tasks.children(outline, task.lines, "file")
        if not elements:
            without_files.append(task)
        is_for_a_person = "checkpoint" in outline.source(task.line).partition(">")[0]
        for element in elements:
            listed += _listed_files(element, is_for_a_person)

    listed_places = {(mention.path, mention.line) for mention in listed}
    to_read = xml_tasks.lines_of(outline, "read_first")
    others = []
    for mention in named:
        if mention.line in to_read:
            mention = mention._replace(intent=None, is_firm=False, is_aside=True)
        elif not covers(without_files, mention.line):
            mention = mention._replace(intent=None, is_firm=False)
        if (mention.path, mention.line) not in listed_places:
            others.append(mention)

    # The front matter does not say which task changes its files.
    known = {mention.path for mention in [*listed, *others]}
    others += [Mention(path, 1, is_listed=True) for path in _paths_in_list(" ".join(in_header)) if path not in known]
    return sorted([*listed, *others], key=lambda mention: mention.line)


def _listed_files(files: xml_tasks.Element, is_for_a_person: bool) -> Iterator[Mention]:
    lines = [xml_tasks.TAG.sub(" ", line) for line in files.text.split("\n")]
    words = re.split(r"[\s,]+", " ".join(lines))
    holds_only_paths = all(_paths_in_list(word) or word.strip("-*()") in ("", *_INTENTS) for word in words)
    for number, line in enumerate(lines, files.line):
        for path in _paths_in_list(_REMARK.sub(" ", line)):
            yield Mention(path, number, "modify", is_firm=holds_only_paths and not is_for_a_person, is_listed=True)


def _paths_in(candidate: re.Match[str], *, is_labelled: bool) -> list[str]:
    """Return the paths that a match of `_CANDIDATE` stands for. `is_labelled` says that a label calls it a file."""
    link = candidate["spaced_link"] or candidate["link"]
    if link and link.startswith("file:"):
        # The target is a place on the author's machine, and the text is the path in the project.
        return _paths(candidate["link_text"].strip("`"), is_link=False, is_labelled=is_labelled)
    if link:
        return _paths(unquote(link), is_link=True, is_labelled=True)
    return _paths(candidate["code"] or candidate["bare"], is_link=False, is_labelled=is_labelled)


def _paths_in_list(text: str) -> list[str]:
    """Return the paths in a text that holds nothing else, such as "src/a.py, src/b.py (new)"."""
    paths = []
    for word in _LIST_SEPARATOR.split(text):
        entry = word.strip("`")
        found = _paths(entry, is_link=False, is_labelled=True)
        if not found and _UNUSUAL_FILE_NAME.fullmatch(entry):
            found = [entry]
        paths += found
    return paths


def _cited_line(candidate: re.Match[str]) -> int | None:
    """Return the 150 of `app.py:150-170`."""
    found = _CITED_LINE.search(candidate["link"] or candidate["code"] or "")
    return int(found[1]) if found else None


def _paths(text: str, *, is_link: bool, is_labelled: bool) -> list[str]:
    text = _PLACE_IN_FILE.sub("", text.strip())
    paths = []
    for spelling in _expand_braces(text):
        if _EXTENSION.search(spelling):
            spelling = spelling.replace("\\", "/")
        path = spelling.removeprefix("./")
        is_a_command = not is_labelled and _STARTS_WITH_PROGRAM.match(spelling)
        is_code = not is_link and (_PHRASE.search(path) or _NOT_A_FILE_NAME.fullmatch(path))
        if not is_a_command and not is_code and _is_a_path(path):
            paths.append(path)
    return paths


def _expand_braces(text: str) -> list[str]:
    """Turn `src/{a,b}.ts` into `src/a.ts` and `src/b.ts`."""
    braces = _BRACES.search(text)
    if not braces:
        return [text]
    return [text.replace(braces[0], choice.strip(), 1) for choice in braces[1].split(",")]


def _is_a_path(text: str) -> bool:
    if _NOT_A_PATH.search(text) or not text.strip("./"):
        return False
    name = text.rpartition("/")[2]
    is_a_file = bool(_EXTENSION.search(name)) or name in _NAMES_WITHOUT_EXTENSION or _is_a_dotfile(name)
    if " " in text:
        return is_a_file
    return is_a_file or "/" in text


def _is_a_dotfile(name: str) -> bool:
    return name.startswith(".") and name.endswith(("ignore", "config", "attributes"))
