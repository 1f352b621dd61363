"""Whether a shell line only reads, is one of the run's checks, or is covered by a rule."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from planexec.policy.protection import DESTRUCTIVE
from planexec.policy.shell import Command, split, unwrap

_TEST_RUNNERS = {"pytest", "unittest", "jest", "vitest", "rspec", "phpunit"}

# To these, a further argument can name another task, as in `make test clean`.
# yarn, pnpm and bun are not among them: they hand all that follows a script's name to that script.
_TASK_RUNNERS = re.compile(
    r"g?make|just|rake|gradlew?|mvnw?|ant|sbt|lein|inv|invoke|doit|mage|mise|ninja|cmake|scons|msbuild|xcodebuild"
    r"|grunt|gulp|turbo|nx|run-[sp]|npm-run-all|setup\.py"
)
# To these too, but they hand what follows `--` to the task that was named.
_FORWARDING_TASK_RUNNERS = {"npm", "tox", "nox", "task"}

_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_BASH_RULE = re.compile(r"Bash(?:\((?P<pattern>.*)\))?", re.DOTALL)
_EDIT_RULE = re.compile(r"Edit\((?:\.?/)?(?P<pattern>.+)\)")

_HARMLESS_WITH_ANY_ARGUMENTS = re.compile(
    r"basename|cat|cd|cmp|column|comm|cut|df|diff|dirname|du|echo|[ef]?grep|head|jq|ls|md5sum|nl|od|pwd|readlink"
    r"|realpath|sha256sum|stat|tac|tail|tr|true|uname|wc|which|whoami"
)

# How an argument starts if it makes the program write, or run something. Long options can be abbreviated.
_HARMFUL_ARGUMENTS = {
    "find": r"-(?:exec(?:dir)?|ok(?:dir)?)$|-delete|-fprint|-fls",
    "rg": r"--pre(?:=|$)|--hostname-bin",
    "sort": r"-[a-zA-Z]*o|--o|--co",  # --output, --compress-program
    "tree": r"-[a-zA-Z]*[oR]",
    "file": r"-[a-zA-Z]*C|--co",  # --compile
    "uniq": r"[^-]",  # its second operand is its output
    "printf": r"-v",
    "test": r"-v",
    "awk": r"(?s)-[^F]|.*(?:system|getline|@|(?<!\|)\|(?!\|)|print.*>)",  # any option but -F, or a program with I/O
    "git": r"--ou|--ext-d|-[a-zA-Z]*O|--op",  # --output, --ext-diff, --open-files-in-pager
}
_GIT_READS = re.compile(
    r"""
      (?: blame | cat-file | describe | diff | grep | log | ls-files | ls-tree | merge-base | rev-list | rev-parse
        | shortlog | show | show-ref | status | config[ ]--(?:get|list) ) (?:[ ].*)?
    | (?: branch | tag | remote ) (?: [ ](?: -a | -r | -v+ | --list | --all | --show-current ) )*
    | (?: stash | worktree ) [ ]list
    """,
    re.VERBOSE | re.DOTALL,
)
_SED_ADDRESS = r"(?:\+?\d+|\$|/(?:[^/\\\[\n]|\\.)*/)"  # 10, +3, $ or /pattern/
_SED_PRINTS = re.compile(rf"(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?p;?)+")  # 10,20p;/end/p
_PRINTS_VERSION = re.compile(r"(?:python3?|node|npm|uv|cargo|rustc|ruby|java|git) --version|go version")
_HARMLESS_XARGS_OPTION = re.compile(r"-[0r]+|-n\d+")
_RECURSIVE_OPTION = re.compile(r"-[a-zA-Z]*[rR]|--(?:dereference-)?recursive")
_VARIABLE = re.compile(r"\$[\w{]")


def is_a_check(line: str, checks: Sequence[str]) -> bool:
    """Return whether the line runs one of the checks, and otherwise only reads within its folder.

    The check may have further arguments, where those cannot name another task.
    """
    if line.strip() in checks:
        return True
    runs_a_check = False
    for command in split(line) or []:
        if any(_is_part_of_check(command, check) for check in checks):
            runs_a_check = runs_a_check or command.words[0] != "cd"
        elif not only_reads(command) or may_leave_folder(command):
            return False
    # A line that only reads gains nothing here: Claude Code has its own reason to ask, such as the path.
    return runs_a_check


def searches_folders(line: str) -> bool:
    """Return whether the line reads files without naming them, so that no `Read` rule of Claude Code's can object."""
    for command in split(line) or []:
        program, arguments = unwrap(command.words)
        if program == "rg" or (program.endswith("grep") and any(map(_RECURSIVE_OPTION.match, arguments))):
            return True
    return False


def _is_part_of_check(command: Command, check: str) -> bool:
    if command.dynamic or command.writes:
        return False
    check_commands = split(check) or []
    parts = [part.words for part in check_commands if part.words and not part.dynamic]
    if not parts:
        return False
    if command.words in parts:
        return True
    # Only a check's last command takes further arguments: an earlier one may be `rm -rf dist`.
    prefix = _extendable_prefix(parts[-1])
    return prefix is not None and command.words[: len(prefix)] == prefix


def _extendable_prefix(words: list[str]) -> list[str] | None:
    """Return the words after which a check's command may take any arguments, or None if it may take none."""
    if unwrap(words).program in DESTRUCTIVE:
        return None
    # Every word is looked at, since the runner may come late: `uv run python -m tox`.
    for index, word in enumerate(words):
        name = os.path.basename(word)
        if word in _TEST_RUNNERS:
            return words[: index + 1]  # `pytest -q` stands for any run of pytest, since that is how one test is run
        if _TASK_RUNNERS.fullmatch(name):
            return None
        if name in _FORWARDING_TASK_RUNNERS and "--" not in words[index:]:
            return [*words, "--"]
    return words


def is_covered(line: str, allow: Sequence[str]) -> bool:
    """Return whether `Bash(...)` rules allow the line, bar any of its commands that only read within their folder."""
    commands = split(line)
    if not commands:
        return False
    if f"Bash({line})" in allow:
        return True
    return all(_is_command_allowed(command, allow) for command in _commands_that_act(line) or commands)


def is_forbidden(line: str, rules: Sequence[str]) -> bool:
    """Return whether one of these deny or ask rules matches a command of the line, or might."""
    commands = split(line)
    if commands is None:
        return any(_BASH_RULE.fullmatch(rule.strip()) for rule in rules)
    for command in commands:
        program, arguments = unwrap(command.words)
        if _matches_a_rule(command, rules) or _matches_a_rule(Command([program, *arguments]), rules):
            return True
    return False


def is_edit_named(path: str, allow: Sequence[str]) -> bool:
    """Return whether an `Edit(...)` rule covers a path and spells out its hidden part, as `Edit(**)` does not."""
    hidden_parts = {part for part in path.split("/") if part.startswith(".")}
    for rule in allow:
        found = _EDIT_RULE.fullmatch(rule.strip())
        if found and fnmatchcase(path, found["pattern"]) and hidden_parts <= set(found["pattern"].split("/")):
            return bool(hidden_parts) or path == found["pattern"]
    return False


def rules_for(line: str) -> tuple[str, ...]:
    """Return allow rules for commands like this one: `Bash(npm install *)` for `npm install left-pad | tail`."""
    rules = []
    for command in _commands_that_act(line):
        program_and_task = command.words[:2]
        may_discard_work = unwrap(command.words).program in ("git", *DESTRUCTIVE)  # with some other arguments
        if len(program_and_task) == 2 and _SUBCOMMAND.fullmatch(program_and_task[1]) and not may_discard_work:
            rules.append(f"Bash({' '.join(program_and_task)} *)")
        else:
            rules.append(f"Bash({' '.join(command.words)})")
    if not is_covered(line, rules):
        return (f"Bash({line})",)
    return tuple(dict.fromkeys(rules))


def _commands_that_act(line: str) -> list[Command]:
    commands = split(line) or []
    return [command for command in commands if not only_reads(command) or may_leave_folder(command)]


def _is_command_allowed(command: Command, allow: Sequence[str]) -> bool:
    if command.dynamic or command.writes:
        return False
    if command.words[0] == "cd" and not may_leave_folder(command):
        return True
    return _matches_a_rule(command, allow)


def _matches_a_rule(command: Command, rules: Iterable[str]) -> bool:
    text = " ".join(command.words)
    for rule in rules:
        bash_rule = _BASH_RULE.fullmatch(rule.strip())
        if bash_rule and _matches_pattern(text, bash_rule["pattern"] or "*"):
            return True
    return False


def _matches_pattern(text: str, pattern: str) -> bool:
    """Match a rule's pattern, in which `*` is any text. `make *` and `make:*` also match a plain `make`."""
    optional_arguments = ""
    if pattern.endswith((" *", ":*")):
        pattern = pattern[:-2]
        optional_arguments = "(?: .*)?"
    literals = [re.escape(literal) for literal in pattern.split("*")]
    expression = ".*".join(literals) + optional_arguments
    return bool(re.fullmatch(expression, text, re.DOTALL))


def is_read_only(line: str, *, inside: bool = False) -> bool:
    """Return whether the line only reads and, if `inside` is set, only within the folder that it runs in."""
    commands = split(line)
    if commands is None:
        return False
    if inside and any(may_leave_folder(command) for command in commands):
        return False
    return all(only_reads(command) for command in commands)


def only_reads(command: Command) -> bool:
    if command.substitutes or command.writes or not command.words:
        return False
    program, *arguments = command.words
    if program == "xargs":
        return _xargs_only_reads(arguments)
    if _HARMLESS_WITH_ANY_ARGUMENTS.fullmatch(program):
        return True

    # The remaining programs are judged by their arguments, so those must be known.
    if command.dynamic:
        return False
    if _PRINTS_VERSION.fullmatch(" ".join(command.words)):
        return True
    if program == "sed":
        return _sed_only_prints(arguments)
    if program == "git":
        return _git_only_reads(arguments)
    if program == "find":
        return _find_only_reads(arguments)
    return program in _HARMFUL_ARGUMENTS and not _has_harmful_argument(program, arguments)


def may_leave_folder(command: Command) -> bool:
    """Return whether the command might name a path outside the folder that it runs in."""
    if command.words == ["cd"]:
        return True
    arguments = command.words[1:]
    if command.words[:1] == ["sed"]:
        arguments = arguments[2:]  # the script of `sed -n /a/p` is no path
    for argument in arguments:
        path = argument.rpartition("=")[2]
        if path.startswith(("/", "~")) or ".." in path.split("/") or _VARIABLE.search(path):
            return True
    return False


def _has_harmful_argument(program: str, arguments: list[str]) -> bool:
    return any(re.match(_HARMFUL_ARGUMENTS[program], argument) for argument in arguments)


def _xargs_only_reads(arguments: list[str]) -> bool:
    for argument in arguments:
        if not _HARMLESS_XARGS_OPTION.fullmatch(argument):
            return bool(_HARMLESS_WITH_ANY_ARGUMENTS.fullmatch(argument))
    return False


def _sed_only_prints(arguments: list[str]) -> bool:
    match arguments:
        case ["-n", script, *files] if _SED_PRINTS.fullmatch(script):
            return not any(file.startswith("-") for file in files)
    return False


def _git_only_reads(arguments: list[str]) -> bool:
    rest = arguments
    while rest and rest[0] in ("--no-pager", "-C"):
        if rest[0] == "-C":
            rest = rest[1:]  # its folder goes with it
        rest = rest[1:]
    if not _GIT_READS.fullmatch(" ".join(rest)):
        return False
    return not _has_harmful_argument("git", rest)


def _find_only_reads(arguments: list[str]) -> bool:
    to_judge = []
    for argument, following in pairwise([*arguments, ""]):
        is_harmless_exec = argument == "-exec" and _HARMLESS_WITH_ANY_ARGUMENTS.fullmatch(following)
        if not is_harmless_exec:
            to_judge.append(argument)
    return not _has_harmful_argument("find", to_judge)
