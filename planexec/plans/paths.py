"""Picks out what may be a path in a line of a plan, and tidies it."""

import re
from urllib.parse import unquote

_LATIN = r"A-Za-z0-9_\u00c0-\u024f\u0300-\u036f"  # not \w: Japanese prose touches a path with no space between
CANDIDATE = re.compile(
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


def paths_in(candidate: re.Match[str], *, is_labelled: bool) -> list[str]:
    """Return the paths that a match of `CANDIDATE` stands for. `is_labelled` says that a verb calls it a file."""
    link = candidate["spaced_link"] or candidate["link"]
    if link and link.startswith("file:"):
        # The target is a place on the author's machine, and the text is the path in the project.
        return _paths(candidate["link_text"].strip("`"), is_link=False, is_labelled=is_labelled)
    if link:
        return _paths(unquote(link), is_link=True, is_labelled=True)
    return _paths(candidate["code"] or candidate["bare"], is_link=False, is_labelled=is_labelled)


def paths_in_list(text: str) -> list[str]:
    """Return the paths in a text that holds nothing else, such as "src/a.py, src/b.py (new)"."""
    paths = []
    for word in _LIST_SEPARATOR.split(text):
        entry = word.strip("`")
        found = _paths(entry, is_link=False, is_labelled=True)
        if not found and _UNUSUAL_FILE_NAME.fullmatch(entry):
            found = [entry]
        paths += found
    return paths


def cited_line(candidate: re.Match[str]) -> int | None:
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
