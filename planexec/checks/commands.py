"""What a check's command line says about it: which files it runs, and whether it runs any code at all."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable

from planexec.checks import file_kinds
from planexec.policy.shell import split

_INTERPRETER = re.compile(r"python[\d.]*|sh|bash|node|tsx|ruby|perl|lua|php|source|\.")
# A word that comes before the program, such as `!`, `CI=1` or the two of `uv run`.
_LEAD_IN = re.compile(r"[!{}]|if|then|else|fi|do|done|env|time|xargs|git|uvx?|poetry|pdm|npx|run|exec|\w+=.*")
_READER = re.compile(r"[ef]?grep|rg|ag|test|\[\[?|ls|cat|head|tail|wc|find|stat|sed|awk|jq|diff|cmp|sort|uniq|cut|tr")
_SHELL_BUILTIN = re.compile(r"cd|echo|printf|true|false|exit|set|export")
_READS_INLINE = re.compile(r"\bopen\(|read_text\(|getsource\(|readFileSync\(")
_ANALYSER = re.compile(
    r"""
    (?:python[\d.]*[ ]-m[ ])?
    (?: ruff|mypy|pyright|flake8|pylint|black|isort|py_compile|compileall
      | tsc|eslint|prettier|node[ ]--check|shellcheck|(?:ba)?sh[ ]-n
      | gofmt|golangci-lint|go[ ](?:vet|build)|cargo[ ](?:check|clippy|fmt|build)
      | (?:make|just|npm|pnpm|yarn)[ ](?:run[ ])?(?:lint|typecheck|format|fmt|build)
    ) (?:[ ]|$)
    """,
    re.VERBOSE,
)
_BUILD = re.compile(r"\b(?:build|compile|generate)\b|^make$")


def only_searches(command: str, code: Collection[str]) -> bool:
    """Return whether the command could fail on the text of `code` alone, as `grep -q x app.py && pytest` could."""
    programs = _programs(command)
    readers = [words for words in programs if _is_reader(words)]
    if programs and len(readers) == len(programs):
        return True
    return any(_searches_in(words, code) for words in readers)


def only_analyses(command: str) -> bool:
    """Return whether the command lints, type-checks or compiles, and runs nothing."""
    lines = [" ".join([posixpath.basename(words[0]), *words[1:]]) for words in _programs(command)]
    return bool(lines) and all(_ANALYSER.match(line) for line in lines)


def also_analyses(command: str) -> bool:
    """Return whether any part of the command lints, type-checks or compiles."""
    return any(only_analyses(shlex.join(words)) for words in _programs(command))


def can_be_broken(path: str, checks: Iterable[str]) -> bool:
    """Return whether checks can start without the file. If not, their failing would not show where they look."""
    is_packaging = file_kinds.is_packaging(path)
    is_scaffolding = is_packaging or file_kinds.is_task_file(path) or file_kinds.configures_runner(path)
    return not (is_scaffolding or any(runs(check, path) for check in checks))


def builds(command: str) -> bool:
    """Return whether later checks may need what this one writes."""
    return bool(_BUILD.search(command)) and "test" not in command


def runs(command: str, path: str) -> bool:
    """Return whether the command runs the file as a program or a script."""
    for program, *arguments in _programs(command):
        script = program
        if _INTERPRETER.fullmatch(posixpath.basename(program)):
            script = next((word for word in arguments if not word.startswith("-")), program)
        if _is_spelling_of(script, path):
            return True
    return False


def names_any(command: str, paths: Iterable[str]) -> bool:
    """Return whether one of the files is a word of the command."""
    found = words_of(command)
    if "unittest" in found:
        found += [file for word in found for file in _files_of_module(word)]
    return any(_is_spelling_of(word, path) for path in paths for word in found)


def _files_of_module(name: str) -> list[str]:
    """Return the files that may hold `tests.test_a.Case`, of which any leading part may be the module."""
    parts = name.split(".")
    return ["/".join(parts[:length]) + ".py" for length in range(1, len(parts) + 1)]


def words_of(command: str) -> list[str]:
    """Return the command's words, without the test's name in one such as `test_a.py::test_b`."""
    found = []
    for words in _programs(command):
        found += [word.partition("::")[0] for word in words]
    return found


def _programs(command: str) -> list[list[str]]:
    """Return the words of each program that the command starts, those inside `sh -c` included."""
    programs = []
    for part in split(command) or []:
        words = list(part.words)
        while words and _LEAD_IN.fullmatch(words[0]):
            del words[0]
        if len(words) > 2 and words[0] in ("sh", "bash") and words[1] == "-c":
            programs += _programs(words[2])
        elif words and not _SHELL_BUILTIN.fullmatch(words[0]):
            programs.append(words)
    return programs


def _is_reader(words: list[str]) -> bool:
    program = posixpath.basename(words[0])
    if _INTERPRETER.fullmatch(program):
        return any(_READS_INLINE.search(word) for word in words)
    if program in ("awk", "sed", "jq") and "-f" in words:
        return False  # the file is the program
    return bool(_READER.fullmatch(program))


def _searches_in(words: list[str], code: Collection[str]) -> bool:
    for path in code:
        folders = path.split("/")[:-1]
        for word in words[1:]:
            if posixpath.basename(path) in word or posixpath.normpath(word).split("/")[0] in (".", *folders):
                return True
    return False


def _is_spelling_of(word: str, path: str) -> bool:
    # The check may run in a subfolder, so only the end of the path has to match.
    return f"/{path}".endswith("/" + word.removeprefix("./"))
