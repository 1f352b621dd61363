"""Whether a shell line is covered by an approved command or by an allow rule."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from planexec.policy.protection import DESTRUCTIVE
from planexec.policy.readonly import only_looks, reaches_out
from planexec.policy.shell import Command, split

_TEST_RUNNERS = ("pytest", "unittest", "jest", "vitest", "rspec", "phpunit")


def is_a_check(line: str, checks: Sequence[str]) -> bool:
    """One of the run's checks, perhaps with further arguments or piped into something that only looks."""
    if line.strip() in checks:
        return True
    parts = [[part.words for part in split(check) or () if part.words and not part.dynamic] for check in checks]
    # Only a check's last command takes further arguments: an earlier one may be `rm -rf dist`.
    openings = [_opening(words) for each in parts for words in each[-1:] if words[0] not in DESTRUCTIVE]

    def extends_a_check(command: Command) -> bool:
        is_known = any(command.words in each for each in parts) or any(command.words[: len(o)] == o for o in openings)
        return is_known and not (command.dynamic or command.writes)

    # A command that only looks gains nothing here: Claude Code has its own reason to ask, such as the path.
    commands = split(line) or []
    rest = [command for command in commands if not extends_a_check(command)]
    return len(rest) < len(commands) and all(only_looks(c) and not reaches_out(c) for c in rest)


def _opening(words: list[str]) -> list[str]:
    """`pytest -q` stands for any run of pytest, since that is how one test is run. `make -j4` stands for itself."""
    bare = list(takewhile(lambda word: word not in _TEST_RUNNERS, words))
    return words[: len(bare) + 1]


def _matches(command: Command, rules: Iterable[str]) -> bool:
    text = " ".join(command.words)
    for rule in rules:
        if found := re.fullmatch(r"Bash(?:\((.*)\))?", rule.strip(), re.DOTALL):
            pattern = re.sub(r":\*$", " *", found[1] or "*")
            expression = ".*".join(map(re.escape, pattern.removesuffix(" *").split("*")))
            if re.fullmatch(expression + ("(?: .*)?" if pattern.endswith(" *") else ""), text, re.DOTALL):
                return True
    return False


def is_allowed(line: str, allow: Sequence[str], deny: Sequence[str]) -> bool:
    """By Claude Code's `Bash(...)` rules: every command of the line must be allowed, and none denied."""
    commands = split(line)
    if not commands or any(_matches(command, deny) for command in commands):
        return False
    return f"Bash({line})" in allow or all(
        not (command.dynamic or command.writes)
        and (_matches(command, allow) or (command.words[0] == "cd" and not reaches_out(command)))
        for command in commands
    )
