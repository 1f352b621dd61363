"""Whether a shell line is covered by one of the run's checks, or by an allow rule."""

import os
import re
from collections.abc import Iterable, Sequence

from planexec.policy.readonly import may_leave_folder, only_reads
from planexec.policy.shell import Command, split
from planexec.policy.targets import DESTRUCTIVE
from planexec.policy.wrappers import unwrap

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


def is_a_check(line: str, checks: Sequence[str]) -> bool:
    """Return whether the line runs one of the checks, and otherwise only reads within its folder.

    The check may have further arguments, where those cannot name another task.
    """
    if line.strip() in checks:
        return True
    runs_a_check = False
    for command in split(line) or []:
        if any(_is_part_of_check(command, check) for check in checks):
            runs_a_check = True
        elif not only_reads(command) or may_leave_folder(command):
            return False
    # A line that only reads gains nothing here: Claude Code has its own reason to ask, such as the path.
    return runs_a_check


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


def is_allowed(line: str, allow: Sequence[str], deny: Sequence[str]) -> bool:
    """Return whether Claude Code's `Bash(...)` rules allow every command of the line, and deny none."""
    commands = split(line)
    if not commands:
        return False
    if any(_matches_a_rule(command, deny) for command in commands):
        return False
    if f"Bash({line})" in allow:
        return True
    return all(_is_command_allowed(command, allow) for command in commands)


def is_covered(line: str, allow: Sequence[str]) -> bool:
    """Return whether the rules allow the line, bar any of its commands that only read within their folder."""
    if is_allowed(line, allow, deny=()):
        return True
    commands = _commands_that_act(line)
    return bool(commands) and all(_is_command_allowed(command, allow) for command in commands)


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


def rules_for(line: str) -> tuple[str, ...]:
    """Return allow rules for commands like this one: `Bash(npm install *)` for `npm install left-pad | tail`."""
    rules = []
    for command in _commands_that_act(line):
        program_and_task = command.words[:2]
        if len(program_and_task) == 2 and _SUBCOMMAND.fullmatch(program_and_task[1]):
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
