"""Reads a check's output: what in it matters, and whether it is the failure that was there before."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from planexec.plans.tree import Tree, module_name

_BUDGET = 6_000
_MOST_FAILURES = 400
_MOST_SOURCES = 300
_LONGEST_LINE = 400
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_TELLING = re.compile(r"(?i:fail|error|assert|panic|exception|expected|not ok)|[✗✕×]|^E |\.\w{1,5}[:(]\d+|^\s*File \"")
_TALLY = re.compile(
    r"\d+ (?:passed|failed|passing|failing|errors?|tests?)\b|(?:failures|errors)=\d|^# (?:fail|pass) \d"
)
_VARYING = re.compile(
    r"\d+(?:\.\d+)?\s?(?:m?s|seconds?)\b|0x[0-9a-f]+|/tmp/\S+|(?<=\w):\d+|line \d+|\[ *\d+%\]|\d\d:\d\d:\d\d"
)
_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,4}\b")
_IMPORT = re.compile(r"^.{0,80}\b(?:import|from|require|use|include|mod)\b.{0,200}$", re.MULTILINE)
_WANTS_A_FAILURE_FIXED = re.compile(r"(?i)\b(?:failing|broken|red) (?:\w+ )?(?:tests?|suite|build|checks?|ci)\b")
_TEST_NAME = re.compile(r"\b[Tt]est_?[A-Za-z]\w{2,}")


def lines_of(output: str) -> list[str]:
    return [line[:_LONGEST_LINE].rstrip() for line in _ESCAPES.sub("", output).splitlines()]


def trim(lines: list[str]) -> str:
    """The end, where runners sum up, and before it the lines that tell of a failure."""
    if sum(map(len, lines)) + len(lines) <= _BUDGET:
        return "\n".join(lines)
    telling = [index for index, line in enumerate(lines) if _TELLING.search(line)]
    around = [near for index in telling[:_MOST_FAILURES] for near in (index, index + 1, index - 1)]
    ending = range(len(lines) - 1, -1, -1)
    kept, room = set(), _BUDGET
    for index in (*ending[:8], *around, *ending[8:60]):
        if 0 <= index < len(lines) and index not in kept and (room := room - len(lines[index]) - 1) > 0:
            kept.add(index)
    return "\n".join(("" if index - 1 in kept or not index else "[…]\n") + lines[index] for index in sorted(kept))


def signature(lines: list[str]) -> tuple[str, ...]:
    """What failed, less the timings, addresses and totals that differ from one run to the next."""
    telling = [line for line in lines if _TELLING.search(line) and not _TALLY.search(line) and "PASSED" not in line]
    steady = dict.fromkeys(_VARYING.sub("", line).strip() for line in telling or lines)
    return tuple(steady)[: _MOST_FAILURES + 1]


def is_unchanged(before: Collection[str], after: Collection[str]) -> bool:
    return len(after) <= _MOST_FAILURES and set(after) <= set(before) and bool(after) == bool(before)


def concerns(failure: Iterable[str], command: str, plan_text: str, paths: Collection[str], tree: Tree) -> bool:
    """Whether a failure could be the plan's business. When in doubt it is, and gets its retry."""
    text = "\n".join(failure)
    if not paths or _WANTS_A_FAILURE_FIXED.search(plan_text) or any(n in plan_text for n in _TEST_NAME.findall(text)):
        return True
    text += f"\n{command}\n"
    text += "\n".join(_sources_behind(text, tree))
    names = (re.escape(name) for name in map(module_name, paths) if len(name) > 1)
    return any(re.search(rf"(?<![A-Za-z]){name}(?![a-z])", text) for name in names) or any(
        PurePosixPath(path).name in text for path in paths
    )


def _sources_behind(text: str, tree: Tree) -> Iterator[str]:
    """The files that a failure names, then the imports of whatever they import: it seldom prints the culprit."""
    named = list(dict.fromkeys(_FILE.findall(text)))[:20]
    queue = list(dict.fromkeys(path for name in named for path in tree.find(name.removeprefix(f"{tree.root}/"))[:1]))
    direct = len(queue)
    for index, path in enumerate(queue):
        if not ((file := tree.on_disk(path)) and file.is_file()):
            continue
        with file.open(errors="replace") as source:
            content = source.read(100_000)
        imports = " ".join(_IMPORT.findall(content))
        yield content if index < direct else imports
        imported = (other for word in re.findall(r"[\w-]+", imports) for other in tree.by_stem.get(word, ())[:5])
        queue += [other for other in dict.fromkeys(imported) if other not in queue][: _MOST_SOURCES - len(queue)]
