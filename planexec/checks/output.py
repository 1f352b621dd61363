"""Reads a check's output: what in it matters, whether any test ran, and whether the failure was there before."""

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
    r"""
      \d+(?:\.\d+)?\s?(?:m?s|seconds?)\b | \d\d:\d\d:\d\d | \[[ ]*\d+%\]      # times and progress
    | 0x[0-9a-f]+ | (?<=\w):\d+ | line[ ]\d+                                    # addresses and lines
    | (?:/tmp|/var/folders)/\S+                                                 # temporary files, on a Mac too
    """,
    re.VERBOSE,
)
_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,4}\b")
_IMPORT = re.compile(r"^.{0,80}\b(?:import|from|require|use|include|mod)\b.{0,200}$", re.MULTILINE)
_WANTS_A_FAILURE_FIXED = re.compile(r"(?i)\b(?:failing|broken|red) (?:\w+ )?(?:tests?|suite|build|checks?|ci)\b")
_TEST_NAME = re.compile(r"\b[Tt]est_?[A-Za-z]\w{2,}")

_NONE_RAN = re.compile(
    r"""
      ^[= ]* no[ ]tests[ ]ran[ ]in[ ]                                           # pytest
    | ^[= ]* (?:\d+[ ](?:skipped|deselected|warnings?),?[ ])+ in[ ]\d           # pytest: 2 skipped in 0.01s
    | ^Ran[ ]0[ ]tests[ ]in[ ]                                                  # unittest
    | ^[#ℹ][ ]pass[ ]0$                                                         # node --test
    | ^No[ ]tests?[ ](?:files[ ])?found                                         # jest, vitest
    | ^[ ]*Tests:?[ ]+ (?:\d+[ ](?:skipped|todo|total)|no[ ]tests)              # jest, vitest
    | ^[ ]*0[ ]passing | ^Error:[ ]No[ ]test[ ]files[ ]found                    # mocha
    """,
    re.VERBOSE | re.MULTILINE,
)
_NONE_RAN_IN_A_PACKAGE = re.compile(
    r"""
      \[no[ ]test[ ]files\]$ | \[no[ ]tests[ ]to[ ]run\]$                       # go test
    | ^test[ ]result:[ ]ok\.[ ]0[ ]passed                                       # cargo test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SOME_RAN = re.compile(
    r"""
      \b[1-9]\d*[ ](?:passed|failed|passing|failing|xfailed|xpassed)\b          # most runners
    | \b[1-9]\d*[ ]errors?[ ]in[ ]\d                                            # pytest
    | ^Ran[ ][1-9]\d*[ ]tests?[ ]in[ ]                                          # unittest
    | ^[#ℹ][ ](?:pass|fail)[ ][1-9]                                             # node --test
    | ^ok[ ]*\t(?!.*\[no[ ]tests[ ]to[ ]run\]) | ^FAIL\t | ^---[ ](?:PASS|FAIL)  # go test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SOME_FAILED = re.compile(
    r"""
      \b[1-9]\d*[ ](?:tests?[ ])?(?:failed|failing)\b                           # most runners
    | ^FAILED[ ]\((?:failures|errors)=                                          # unittest
    | ^[#ℹ][ ]fail[ ][1-9]                                                      # node --test
    | ^[ ]*---[ ]FAIL                                                           # go test
    """,
    re.VERBOSE | re.MULTILINE,
)
_UNITTEST_ALL_SKIPPED = re.compile(r"^Ran (\d+) tests? in .*\n+OK \(skipped=\1\)$", re.MULTILINE)
# These ask for a build, a list or a benchmark, and for no test.
_WANTS_NO_TESTS = re.compile(r"""--collect-only|--no-run|\s-bench\b|-run[ =]['"]?\^\$""")
_CUTS_OUTPUT = re.compile(r"\|&? *(?:tail|head|grep)\b")
_NO_SUCH_TEST = re.compile(
    r"""
      ^ERROR:[ ](?:file[ ]or[ ]directory[ ])?not[ ]found:                       # pytest
    | ^AttributeError:[ ](?:module|type[ ]object)[ ]\S+[ ]has[ ]no[ ]attribute[ ]'[Tt]est  # unittest
    | ^Could[ ]not[ ]find[ ]'                                                   # node --test
    | Missing[ ]script:                                                         # npm
    | ^make:[ ]\*\*\*[ ]No[ ]rule[ ]to[ ]make[ ]target[ ]\S+\.[ ]+Stop          # make
    | ^error:[ ]no[ ]test[ ]target[ ]named                                      # cargo test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SUMMARY = re.compile(r"\b\d+ pass(?:ed|ing)\b|^Ran \d+ tests? in |^[#ℹ] pass \d", re.MULTILINE)
_SKIPPED = re.compile(
    r"""
      \b(\d+)[ ](?:skipped|pending|ignored)\b                                   # pytest, jest, vitest, mocha, cargo
    | \bskipped[= ](\d+)\)?$                                                    # unittest, node --test
    """,
    re.VERBOSE | re.MULTILINE,
)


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


def counts_its_tests(output: str) -> bool:
    """Return whether the runner sums up its tests, in which case it also says how many it skipped."""
    return bool(_SUMMARY.search(_ESCAPES.sub("", output)))


def shows_a_failed_test(output: str) -> bool:
    return bool(_SOME_FAILED.search(_ESCAPES.sub("", output)))


def count_skipped(output: str) -> int:
    """Return how many tests the runners say that they skipped."""
    text = _ESCAPES.sub("", output)
    return sum(int(found[1] or found[2]) for found in _SKIPPED.finditer(text))


def ran_no_tests(command: str, output: str) -> bool:
    """Return whether a runner says that it ran no test, or skipped them all, and none says that it ran one."""
    if _WANTS_NO_TESTS.search(command):
        return False
    text = _ESCAPES.sub("", output).replace("\r\n", "\n")
    text = _UNITTEST_ALL_SKIPPED.sub("Ran 0 tests in 0s", text)
    shows_every_package = not _CUTS_OUTPUT.search(command)
    none_ran = _NONE_RAN.search(text) or (shows_every_package and _NONE_RAN_IN_A_PACKAGE.search(text))
    return bool(none_ran) and not _SOME_RAN.search(text)


def found_no_such_test(command: str, output: str) -> bool:
    """Return whether a runner had nothing to run, or could not find the test or task that it was asked for."""
    return ran_no_tests(command, output) or bool(_NO_SUCH_TEST.search(_ESCAPES.sub("", output)))
