"""Which shell commands only look. Anything not listed is taken to write."""

import re

from planexec.policy.shell import Command, split

_HARMLESS_WITH_ANY_ARGUMENTS = re.compile(
    r"basename|cat|cd|cmp|column|comm|cut|df|diff|dirname|du|echo|[ef]?grep|head|jq|ls|md5sum|nl|od|pwd|readlink"
    r"|realpath|sha256sum|stat|tac|tail|tr|true|uname|wc|which|whoami"
)
# The arguments that would make each of these write, or run something.
_HARMLESS_WITHOUT = {
    "find": r"-(?:exec(?:dir)?|ok(?:dir)?)$|-delete|-fprint|-fls",
    "rg": r"--pre(?:=|$)|--hostname-bin",
    "sort": r"-[a-zA-Z]*o|--o|--co",
    "tree": r"-[a-zA-Z]*[oR]",
    "file": r"-[a-zA-Z]*C|--co",
    "uniq": r"[^-]",
    "printf": r"-v",
    "test": r"-v",
    "awk": r"(?s)-[^F]|.*(?:system|getline|@|(?<!\|)\|(?!\|)|print.*>)",
    "git": r"--ou|--ext-d|-[a-zA-Z]*O|--op",
}
_GIT_READS = re.compile(
    r"(?:blame|cat-file|describe|diff|grep|log|ls-files|ls-tree|merge-base|rev-list|rev-parse|shortlog|show|show-ref"
    r"|status|config --(?:get|list))(?: .*)?|(?:branch|tag|remote)(?: (?:-a|-r|-v+|--list|--all|--show-current))*"
    r"|(?:stash|worktree) list",
    re.DOTALL,
)
_ADDRESS = r"(?:\+?\d+|\$|/(?:[^/\\\[\n]|\\.)*/)"
_SED_PRINTS = re.compile(rf"(?:{_ADDRESS}(?:,{_ADDRESS})?p;?)+")
_VERSIONS = re.compile(r"(?:python3?|node|npm|uv|cargo|rustc|ruby|java|git) --version|go version")


def only_looks(command: Command) -> bool:
    if command.substitutes or command.writes or not command.words:
        return False
    program, *arguments = command.words
    if _HARMLESS_WITH_ANY_ARGUMENTS.fullmatch(_behind_xargs(arguments) if program == "xargs" else program):
        return True
    if command.dynamic:
        return False
    if program == "sed":
        script, *files = arguments[1:] or [""]
        return arguments[:1] == ["-n"] and bool(_SED_PRINTS.fullmatch(script)) and not any(f[:1] == "-" for f in files)
    if program == "git" and arguments != ["--version"]:
        while arguments[:1] in (["--no-pager"], ["-C"]):
            del arguments[: 2 if arguments[0] == "-C" else 1]
        if not _GIT_READS.fullmatch(" ".join(arguments)):
            return False
    if program == "find":
        pairs = zip(arguments, [*arguments[1:], ""], strict=False)
        arguments = [a for a, then in pairs if not (a == "-exec" and _HARMLESS_WITH_ANY_ARGUMENTS.fullmatch(then))]
    if dangerous := _HARMLESS_WITHOUT.get(program):
        return not any(re.match(dangerous, argument) for argument in arguments)
    return bool(_VERSIONS.fullmatch(" ".join(command.words)))


def _behind_xargs(arguments: list[str]) -> str:
    return next((word for word in arguments if not re.fullmatch(r"-[0r]+|-n\d+", word)), "")


def reaches_out(command: Command) -> bool:
    """Whether it might name a path outside the folder that it runs in."""
    paths = (word.rpartition("=")[2] for word in command.words[1 + (command.words[:1] == ["sed"]) * 2 :])
    leaves = any(
        path.startswith(("/", "~")) or ".." in path.split("/") or re.search(r"\$[\w{]", path) for path in paths
    )
    return leaves or command.words == ["cd"]


def is_read_only(line: str, *, inside: bool = False) -> bool:
    commands = split(line)
    return commands is not None and all(only_looks(c) and not (inside and reaches_out(c)) for c in commands)
