"""Picks out what may be a path in a line of a plan, and tidies it."""

import re
from urllib.parse import unquote

_LATIN = r"A-Za-z0-9_\u00c0-\u024f\u0300-\u036f"  # not \w: Japanese prose touches a path with no space between
CANDIDATE = re.compile(
    rf"""
      \[ [^\[\]\n]{{0,200}} \] \( (?: <(?P<spaced_link>[^<>\n]{{1,300}})> | (?P<link>[^()\s]{{1,300}}) ) \)
    | `(?P<code>[^`\n]{{1,300}})`
    | (?<![{_LATIN}./@:\\~$*{{}}<>\]-])    # not the end of a URL, a glob or a variable
      (?P<bare> [{_LATIN}.] [{_LATIN}./\[\]-]{{0,300}} \.[A-Za-z][A-Za-z0-9]{{0,9}} )
      (?![{_LATIN}/*{{<-])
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
      [*?<>{}|="'$;,:\\\x00-\x1f]    # a glob, a placeholder or code
    | \.\.\. | …
    | ^[-~@/]                        # an option, a package or a place outside the project
    | \(\)
    """,
    re.VERBOSE,
)
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,9}$")
_STARTS_WITH_PROGRAM = re.compile(r"(?:[a-z][a-z0-9-]*|\./\S+) ")
_NAMES_WITHOUT_EXTENSION = {"Makefile", "Dockerfile", "Justfile", "justfile", "Gemfile", "Rakefile", "LICENSE"}


def paths_in(candidate: re.Match[str], *, is_labelled: bool) -> list[str]:
    """Return the paths that a match of `CANDIDATE` stands for. `is_labelled` says that a verb calls it a file."""
    link = candidate["spaced_link"] or candidate["link"]
    text = unquote(link) if link else candidate["code"] or candidate["bare"]
    text = _PLACE_IN_FILE.sub("", text.strip())
    paths = []
    for spelling in _expand_braces(text):
        if _EXTENSION.search(spelling):
            spelling = spelling.replace("\\", "/")
        is_a_command = _STARTS_WITH_PROGRAM.match(spelling) and not (is_labelled or link)
        path = spelling.removeprefix("./")
        if not is_a_command and _is_a_path(path):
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
    is_a_file = bool(_EXTENSION.search(name)) or name in _NAMES_WITHOUT_EXTENSION
    if " " in text:
        return is_a_file and " -" not in text
    return is_a_file or "/" in text
