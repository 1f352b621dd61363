"""Finds the commands by which a plan says that it can be verified.

Plans also hold commands that are meant to fail, that never exit, or that are listed as forbidden.
"""

import re
from collections.abc import Iterator

from planexec.plans.outline import Block, Outline
from planexec.plans.vocabulary import FORBIDS

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_CODE = re.compile(r"`([^`\n]{2,300})`")
_RUNNER = re.compile(
    r"(?:\w+=\S+ )*(?:\./\S+|(?:\S+/)?(?:pytest|tox|nox|ruff|mypy|pyright|jest|vitest|eslint|tsc|rspec|phpunit|ctest"
    r"|golangci-lint|busted|(?:python3?|uv|poetry|pdm|hatch|npm|npx|pnpm|yarn|bunx?|deno|node|go|cargo|make|just|mvn"
    r"|gradle|dotnet|bundle|rake|mix|swift|flutter|dart|composer|php|lua|bash|sh|bazel|zig"
    r"|docker compose)(?= )))(?: |$)"
)
_CHECKS = re.compile(
    r"(?<![a-z])(?:(?:py|unit|vi|c|next|doc)?tests?|r?spec|(?:type)?check|(?:es)?lint|verify|build|vet|clippy|mypy"
    r"|pyright|tsc|tox|nox|ruff|jest|busted|phpunit)(?![a-z])"
)
_UNFIT = re.compile(
    r"(?<!--extra)(?<!--group)(?:^|[\s:])(?:serve|server|runserver|uvicorn|dev|start|watch|release|install|push|commit"
    r"|sudo|up|fix|migrate|reset|delete|-u|-w)(?:\s|$)"
    r"|(?<!test_)(?:deploy|publish)(?![a-z])|--(?:watch|fix|ui|write|update)|<[\w -]+>|\.\.\.(?<!/\.\.\.)|…|&\s*$"
)
_MEANT_TO_FAIL = re.compile(
    r"(?:expect\w*|should|must|will|to verify|confirm)\b(?:(?!\b(?:no|not|never|none|nothing|zero|0|without|pass\w*)\b)"
    r"[^.\n]){1,25}\b(?:fail|red\b)",
    re.IGNORECASE,
)
_SAYS_RUN = re.compile(r"\b(?:run|verify|verification|test|check)\b|実行", re.IGNORECASE)
_SETS_THE_SCENE = re.compile(r"(?:cd|export|source|\.) [^;&|]+")
_SPANS_LINES = re.compile(r"^ *(?:for|while|until|if|case|set) |<<|[{(|&] *$|^ *\w+=\S*$", re.MULTILINE)


def find_commands(outline: Outline, *, ours: bool) -> list[str]:
    """Those of the verification section, or else those that steps say to run."""
    stated: list[str] = []
    scattered: list[str] = []
    for block, following in zip(outline.blocks, [*outline.blocks[1:], None], strict=False):
        topic, is_shell = block.section.topic, block.kind == "code" and block.language in _SHELLS
        if topic in ("excluded", "background") or not (is_shell or (block.kind != "code" and "`" in block.text)):
            continue
        if ours and is_shell and topic == "verification":
            stated += _whole_fence(block.text)  # our planner is told to put nothing but checks here
            continue
        expectation = following.text[:80] if following and following.text.lstrip("*_").startswith("Expect") else ""
        if not (_MEANT_TO_FAIL.search(f"{block.lead}\n{block.text}\n{expectation}") or FORBIDS.search(block.lead)):
            (stated if topic == "verification" else scattered).extend(_checks_in(block))
    return list(dict.fromkeys(stated or scattered))


def _is_a_check(command: str) -> bool:
    """Every part of it must be: `npm test && rm -r data` is not."""
    parts = [part for part in re.split(r" *(?:&&|\|\||;) *", command) if not _SETS_THE_SCENE.fullmatch(part)]
    return bool(parts) and all(_RUNNER.match(p) and _CHECKS.search(p) and not _UNFIT.search(p) for p in parts)


def _checks_in(block: Block) -> Iterator[str]:
    topic = block.section.topic
    if block.kind == "code":
        if topic or _SAYS_RUN.search(block.lead):
            yield from (scene + command for scene, command in _lines(block.text) if _is_a_check(command))
        return
    for line in block.text.split("\n"):
        for found in _CODE.finditer(line):
            before = line[max(0, found.start() - 80) : found.start()]
            is_called_for = (topic == "verification" or _SAYS_RUN.search(before)) and not FORBIDS.search(before)
            if is_called_for and _is_a_check(command := found[1].strip()):
                yield re.sub("^source ", ". ", command)


def _whole_fence(text: str) -> list[str]:
    has_open_quote = any(line.count(quote) % 2 for line in text.split("\n") if "#" not in line for quote in "'\"")
    if has_open_quote or _SPANS_LINES.search(text):
        return [f"set -e\n{text.strip()}"]
    return [scene + command for scene, command in _lines(text)]


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Each command gets a shell of its own, so it comes with the `cd` and `export` lines before it."""
    lines = [line.strip() for line in text.replace("\\\n", " ").split("\n")]
    scene = ""
    for line in [line[2:] for line in lines if line.startswith("$ ")] or lines:
        command = line if "'" in line or '"' in line else line.partition(" #")[0].strip()
        if _SETS_THE_SCENE.fullmatch(command) and len(scene) < 1000:
            scene += f"{re.sub('^source ', '. ', command)} && "
        elif command and not command.startswith("#"):
            # Authors repeat `cd web &&` on each line as often as they rely on the one above.
            scene = re.sub(r"cd [^&]+ && ", "", scene) if re.match(r"cd (?!\.\.)", command) else scene
            yield scene, re.sub("^source ", ". ", command)
            if (moved := re.match(r"cd [^;&|]+ && ", command)) and len(scene) < 1000:
                scene += moved[0]
