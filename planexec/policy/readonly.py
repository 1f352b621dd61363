"""Which shell commands only look. Anything not listed is taken to write."""

import re

from planexec.policy.shell import Command, split

# Each program that only looks, with the arguments that would make it write or run something.
_PLAIN = "basename cat cd cmp column comm cut df diff dirname du echo egrep fgrep grep head jq ls md5sum nl od pwd"
_PLAIN += " readlink realpath sha256sum stat tac tail tr true uname wc which whoami"
_PROGRAMS = dict.fromkeys(_PLAIN.split(), "") | {
    "find": r"-(?:exec|ok|delete|fprint|fls)",
    "rg": r"--pre|--hostname-bin",
    "sort": r"-[a-zA-Z]*o|--o|--co",
    "tree": r"-[a-zA-Z]*[oR]",
    "file": r"-[a-zA-Z]*C|--co",
    "uniq": r"[^-]",
    "git": r"--ou|--ext|-[a-zA-Z]*O|--op",
}
_GIT_READS = {"blame", "cat-file", "diff", "grep", "log", "ls-files", "ls-tree", "merge-base", "rev-list"}
_GIT_READS |= {"rev-parse", "shortlog", "show", "show-ref", "status"}
_GIT_LISTS = re.compile(r"(?:branch|tag|remote)(?: (?:-a|-r|-v+|--list|--all|--show-current))*|(?:stash|worktree) list")
_SED_PRINTS = re.compile(r"-n (?:[\d$,]+p;?)+(?: [^- ]\S*)*")


def only_looks(command: Command) -> bool:
    if command.dynamic or command.writes:
        return False
    program, *arguments = command.words
    if program == "sed":
        return bool(_SED_PRINTS.fullmatch(" ".join(arguments))) and " " not in arguments[1]
    if program == "git":
        while arguments[:1] in (["--no-pager"], ["-C"]):
            del arguments[: 2 if arguments[0] == "-C" else 1]
        if not (_GIT_READS.intersection(arguments[:1]) or _GIT_LISTS.fullmatch(" ".join(arguments))):
            return False
    if (dangerous := _PROGRAMS.get(program)) is None:
        return False
    return not (dangerous and any(re.match(dangerous, argument) for argument in arguments))


def is_read_only(line: str) -> bool:
    commands = split(line)
    return commands is not None and all(map(only_looks, commands))
