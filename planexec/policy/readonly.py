"""Which shell commands only read. Anything not listed is taken to write."""

import re
from itertools import pairwise

from planexec.policy.shell import Command, split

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
_VARIABLE = re.compile(r"\$[\w{]")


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
