"""Reads the shell commands in a plan: which of them look like checks, and how a fence divides into commands."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

QUOTED = re.compile(
    r"""
      \\.                    # an escaped character
    | (?<![a-z]) '[^']*'     # not the apostrophe of "doesn't"
    | "(?:[^"\\]|\\.)*"
    | \$\([^()]*\)
    """,
    re.DOTALL | re.VERBOSE,
)
_RUNNER = re.compile(
    r"""
    (?:\w+=\S+[ ])*    # CI=1
    (?: \./\S+
      | (?:\S+/)?      # .venv/bin/
        (?: pytest|tox|nox|ruff|mypy|pyright|jest|vitest|eslint|tsc|rspec|phpunit|ctest|golangci-lint|busted
          | xcodebuild|pest
          | (?: python3?|uv|poetry|pdm|hatch|npm|npx|pnpm|yarn|bunx?|deno|node|go|cargo|make|just|mvn|gradle|dotnet
              | bundle|rake|mix|swift|flutter|dart|composer|php|lua|bash|sh|bazel|zig|docker[ ]compose
              | corepack|cmake|turbo|nx|ng|biome|mkdocs|pio|sbt|stack|cabal
            ) (?=[ ])  # these check nothing without arguments
        )
    ) (?:[ ]|$)
    """,
    re.VERBOSE,
)
_CHECK_WORD = re.compile(
    r"""
    (?<![a-z])
    (?: (?:py|unit|vi|c|next|doc)?tests? | r?spec | (?:type)?check | (?:es|ox|style)?lint
      | assemble|analyze|compile|verify|build|vet|clippy|mypy|pyright|tsc|tox|nox|ruff|jest|busted|phpunit|pest|phpstan
      | prisma[ ]validate
    ) (?![a-z])
    """,
    re.VERBOSE,
)
_UNFIT = re.compile(
    r"""
      (?<!--extra)(?<!--group) (?:^|[\s:])    # it never exits, or it changes things; `--extra dev` does neither
      (?:serve|server|runserver|uvicorn|dev|start|watch|release|install|push|commit|sudo|up|fix|migrate|reset|delete|-u|-w
        |fetch|download)
      (?:\s|$)
    | (?<!test_) (?:deploy|publish) (?![a-z])
    | ^\S+\.(?:bat|cmd|ps1)\b                 # it is for Windows
    | --(?:watch|fix|ui|write|update)
    | <[\w -]+> | \.\.\.(?<!/\.\.\.) | …      # it has a blank to fill in; Go's `./...` is none
    | &\s*$                                   # it runs in the background
    | \|[ ]*(?:grep|rg)[ ](?![^|]*(?<!\S)-\w*q)   # its output is to be read: `tsc | grep error` fails when all is well
    """,
    re.VERBOSE,
)
# The "test" of `-c test.yml` says nothing of what the program does.
_SETTINGS_FILE = re.compile(r" --?[\w-]+[ =]\S+\.(?:ya?ml|json|toml|ini|cfg|conf|env)(?!\S)")
_SEPARATOR = re.compile(r" *(?:&&|\|\||;) *")
_SETUP = re.compile(r"(?:cd|export|source|\.) [^;&|]+")
_LEADING_CD = re.compile(r"cd [^;&|]+ && ")
_ANY_CD = re.compile(r"cd [^&]+ && ")
_LONGEST_SETUP = 1000
_SPANS_LINES = re.compile(
    r"""
      ^[ ]*(?:for|while|until|if|case|set)[ ]
    | <<                 # a here-document
    | [{(|&][ ]*$        # a line that goes on
    | ^[ ]*\w+=\S*$      # a variable for later lines
    """,
    re.MULTILINE | re.VERBOSE,
)
# What would reach past an `&&`: a looser operator, or a change to the shell's own state.
_NEEDS_SUBSHELL = re.compile(r";|\|\||(?<![&>])&(?![&>])|(?:^|&& *)(?:cd|export|set|exit|exec|\.) ")
_BEFORE_BLOCKS = "set -e\n(\n"
_BETWEEN_BLOCKS = "\n)\n(\n"
_AFTER_BLOCKS = "\n)"


class FenceLine(NamedTuple):
    setup: str
    """The `cd` and `export` lines before it, since each command gets a shell of its own."""
    command: str


def looks_like_a_check(command: str) -> bool:
    """Tell whether every part of a command tests, lints or builds. `npm test && rm -r data` does not."""
    parts = [part for part in _SEPARATOR.split(command) if not is_setup(part)]
    return bool(parts) and all(_is_a_checking_program(part) for part in parts)


def mask_quotes(command: str) -> str:
    """Return a command of the same length, with an underscore for each character that is quoted."""
    return QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command)


def without_leading_cd(command: str) -> str:
    """Return `npm test` for `cd web && npm test`."""
    leading = _LEADING_CD.match(command)
    return command[leading.end() :] if leading else command


def is_setup(command: str) -> bool:
    """Tell whether a command only prepares for those after it, as `cd` and `export` do."""
    return bool(_SETUP.fullmatch(command))


def is_unfit(command: str) -> bool:
    """Tell whether a command looks as if it never exits, changes things, or has output that is to be read."""
    return bool(_UNFIT.search(command))


def is_a_script(text: str) -> bool:
    """Tell whether the lines of a text cannot run apart."""
    return _has_open_quote(text) or bool(_SPANS_LINES.search(text))


def _is_a_checking_program(part: str) -> bool:
    if not _RUNNER.match(part) or is_unfit(part):
        return False
    return bool(_CHECK_WORD.search(_SETTINGS_FILE.sub("", part)))


def program(command: str) -> str:
    """Return the name of the last program that a command runs: "pytest" for `cd api && CI=1 bin/pytest -q`."""
    last_part = _SEPARATOR.split(command)[-1]
    words = [word for word in last_part.split() if "=" not in word]
    return words[0].rpartition("/")[2] if words else ""


def portable(command: str) -> str:
    """Spell `source` in the way that every `sh` knows."""
    return re.sub("^source ", ". ", command)


def checks_in_fence(text: str) -> list[str]:
    """Return the commands of a fence that look like checks."""
    return [line.setup + line.command for line in fence_lines(text) if looks_like_a_check(line.command)]


def all_in_fence(text: str) -> list[str]:
    """Return every command of a fence, or the fence as one script if its lines cannot run apart."""
    if is_a_script(text):
        return [f"set -e\n{text.strip()}"]
    return [line.setup + line.command for line in fence_lines(text)]


def join_commands(commands: Sequence[str]) -> str:
    """Return one command that passes only if all of `commands` do, each as if it ran alone."""
    if len(commands) == 1:
        return commands[0]
    # Before an `&&`, even a subshell ignores `set -e`; and a comment would swallow its closing parenthesis.
    if any("\n" in command or " #" in command for command in commands):
        return _BEFORE_BLOCKS + _BETWEEN_BLOCKS.join(commands) + _AFTER_BLOCKS
    return " && ".join(_enclosed(command) for command in commands)


def split_blocks(command: str) -> list[str]:
    """Return the commands that `join_commands` put in a block each, or nothing for any other command."""
    if not (command.startswith(_BEFORE_BLOCKS) and command.endswith(_AFTER_BLOCKS)):
        return []
    blocks = command.removeprefix(_BEFORE_BLOCKS).removesuffix(_AFTER_BLOCKS).split(_BETWEEN_BLOCKS)
    return blocks if len(blocks) > 1 else []


def _enclosed(command: str) -> str:
    if _NEEDS_SUBSHELL.search(command):
        return f"( {command} )" if command.startswith("(") else f"({command})"
    return command


def _has_open_quote(text: str) -> bool:
    uncommented = [line for line in text.split("\n") if "#" not in line]
    return any(line.count("'") % 2 or line.count('"') % 2 for line in uncommented)


def fence_lines(text: str) -> Iterator[FenceLine]:
    """Yield each command of a fence, with the setup that it needs to run alone."""
    setup = ""
    for command in _typed_commands(text):
        if is_setup(command) and len(setup) < _LONGEST_SETUP:
            setup += f"{portable(command)} && "
            continue
        # Authors repeat `cd web &&` on each line as often as they rely on the one above.
        if command.startswith("cd ") and not command.startswith("cd .."):
            setup = _ANY_CD.sub("", setup)
        yield FenceLine(setup, portable(command))
        moved = _LEADING_CD.match(command)
        if moved and len(setup) < _LONGEST_SETUP:
            setup += moved[0]


def _typed_commands(text: str) -> Iterator[str]:
    """Yield the lines of a fence without comments, and without the output if it shows a `$` prompt."""
    lines = [line.strip() for line in text.replace("\\\n", " ").split("\n")]
    prompted = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    for line in prompted or lines:
        has_quotes = "'" in line or '"' in line
        if not has_quotes:
            line = line.partition(" #")[0].strip()
        if line and not line.startswith("#"):
            yield line
