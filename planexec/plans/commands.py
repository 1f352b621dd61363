"""Finds the commands by which a plan says that it can be verified.

Plans also hold commands that are meant to fail, that never exit, or that are listed as forbidden.
"""

import re
from collections.abc import Iterator

from planexec.plans.outline import Block, Outline
from planexec.plans.vocabulary import NEGATION

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_CODE = re.compile(r"`([^`\n]{2,300})`")
_RUNNER = re.compile(
    r"(?:cd \S+ && )?(?:\w+=\S+ )*(?:\./\S+|pytest|tox|nox|ruff|mypy|pyright|jest|vitest|eslint|tsc|rspec|phpunit|ctest"
    r"|golangci-lint|busted|(?:python3?|uv|poetry|pdm|hatch|npm|npx|pnpm|yarn|bunx?|deno|node|go|cargo|make|just|mvn"
    r"|gradle|dotnet|bundle|rake|mix|swift|flutter|dart|composer|php|lua|bash|sh|bazel|zig)(?= ))(?: |$)"
)
_CHECKS = re.compile(r"test|spec|check|lint|verify|build|\bvet\b|clippy|mypy|pyright|tsc|tox|nox|ruff|jest|busted")
_UNFIT = re.compile(
    r"(?:^|[\s:])(?:serve|server|runserver|dev|start|watch|deploy|publish|release|install|push|commit|sudo)(?:\s|$)"
    r"|--watch|--fix\b|--ui\b|<[\w -]+>|\.\.\.(?<!/\.\.\.)|…|&\s*$"
)
_MEANT_TO_FAIL = re.compile(r"(?:expect\w*|should|must|will|to verify|confirm)\W[^.\n]{0,25}\b(?:fail|red\b)", re.I)
_SAYS_RUN = re.compile(r"\b(?:run|verify|verification|test|check)\b|実行", re.IGNORECASE)


def find_commands(outline: Outline, *, ours: bool) -> list[str]:
    """Those of the verification section, or else those that steps say to run."""
    stated: list[str] = []
    scattered: list[str] = []
    for block, following in zip(outline.blocks, [*outline.blocks[1:], None], strict=False):
        topic = block.section.topic
        if topic in ("excluded", "background") or (block.kind != "code" and "`" not in block.text):
            continue
        expectation = following.text[:80] if following and following.text.lstrip("*_").startswith("Expect") else ""
        if _MEANT_TO_FAIL.search(f"{block.lead}\n{block.text}\n{expectation}") or NEGATION.search(block.lead):
            continue
        # Our planner is told to put nothing but checks in this fence, so any program counts.
        trusted = ours and topic == "verification" and block.kind == "code"
        for command in _candidates(block, anywhere=topic == "verification"):
            if not _UNFIT.search(command) and (trusted or (_RUNNER.match(command) and _CHECKS.search(command))):
                (stated if topic == "verification" else scattered).append(command)
    return list(dict.fromkeys(stated or scattered))


def _candidates(block: Block, *, anywhere: bool) -> Iterator[str]:
    if block.kind != "code":
        for line in block.text.split("\n"):
            for found in _CODE.finditer(line):
                before = line[max(0, found.start() - 80) : found.start()]
                if (anywhere or _SAYS_RUN.search(before)) and not NEGATION.search(before):
                    yield found[1].strip()
    elif block.language in _SHELLS and (anywhere or block.section.topic == "steps" or _SAYS_RUN.search(block.lead)):
        lines = [line.strip() for line in block.text.replace("\\\n", " ").split("\n")]
        prompted = [line[2:] for line in lines if line.startswith("$ ")]
        prefix = ""
        for line in prompted or lines:
            if re.fullmatch(r"cd \S+", line):
                prefix += f"{line} && "  # each command gets a shell of its own
            elif line and not line.startswith("#"):
                yield prefix + (line if "'" in line or '"' in line else line.partition(" #")[0].strip())
