"""Reads commands that stand in no backticks or fence, as in `<verify>npm run build succeeds</verify>`.

Where such a command ends is a guess. In doubt, it is no check.
"""

import re
import textwrap

from planexec.plans import shell
from planexec.plans.expected_failures import warns_against_command
from planexec.plans.reliable_commands import Context, holds_despite, prints_nothing_to_read, reliable_part

_LONGEST_TEXT = 10_000
_QUOTED_NEWLINE = "\0"
"""Stands for a line break in quotes, while a text is divided into commands."""
_FENCE = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_APOSTROPHE = re.compile(r"(?<=[a-z])'(?=[a-z])")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*\n", re.MULTILINE)
_BREAK_AFTER_OPERATOR = re.compile(r"(?<=&&|\|\|) *\n\s*")
_OPENING_WORDS = re.compile(r"^[ \t]*(?:[-*] |\d+\. )?(?:Run:? )?", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[a-z])\. ")
_PROSE_BEGINS = re.compile(
    r"""
      [ ] (?: passes|fails|succeeds?|should|must|shows|returns|exits|completes|compiles|builds|runs|works|outputs|prints
            | reports|produces|confirms|finds|is|are|has|with|without|and|or|to|in|from|for|still|green|clean$
            | pass?a|passe|compila|retorna|devuelve|retourne
          ) (?![^\s,.;:])
    | [ ] (?: - | -> | => ) [ ]
    | (?<![&|;!]) [ ] \(          # "(0 errors)", but no subshell
    | (?<=\w) [.,] (?:[ ]|$)      # the end of a clause
    | [ ] [^\x00-\x7f]            # a dash, an arrow or another language
    """,
    re.VERBOSE,
)
_QUALIFIES = re.compile(r"\b(?:in|from|inside|except|if|fails?)\b")  # "passes in web/"
_ONLY_LISTS = re.compile(r" --(?:collect-only|list)")  # with nothing to list yet, it fails
# "npm run build sin errores", but not "ruff check src tests"
_ENDS_IN_WORDS = re.compile(
    r"""
    [ ] (?: build|tests?|lint|check | \S*[./_-]\S* )    # a script, a path, an option or something quoted
    (?: [ ] (?!src|tests?|lib|app|run|build|lint|(?:type)?check) [^\W\d_]+ ){2,} $
    """,
    re.VERBOSE,
)
# "terraform validate" or "./check", but not "Open the page", "none" or "manual test by the user"
_READS_AS_A_COMMAND = re.compile(
    r"""
    (?![A-Z][a-z]|manual|visual|human|see\b)
    (?: \./ | [^\s:]+ [ ] .*[-/.=|_:] | [a-z-]+ (?:[ ][a-z]+){1,2} $ )
    """,
    re.VERBOSE,
)


def checks_in_text(text: str, context: Context) -> list[str]:
    """Return the checks in a text of commands, of prose, or of both."""
    if len(text) > _LONGEST_TEXT:
        return []
    text = _COMMENT_LINE.sub("", textwrap.dedent(text))
    text = shell.QUOTED.sub(_on_one_line, text.strip())
    text = _BREAK_AFTER_OPERATOR.sub(" ", text)
    if shell.is_a_script(_APOSTROPHE.sub("", shell.mask_quotes(text))):
        checks = _whole_script(text, context)
    else:
        checks = _checks_in_lines(text, context)
    return [check.replace(_QUOTED_NEWLINE, "\n") for check in checks]


def assertions_in_fences(text: str, context: Context) -> list[str]:
    """Return the commands in the fences of a text, if every one of them is an assertion."""
    fenced = "\n".join(_FENCE.findall(text))
    assertions = checks_in_text(fenced, context)
    # An assertion may be about what a command before it has made.
    has_other_commands = len(assertions) < len(list(shell.fence_lines(fenced)))
    return [] if has_other_commands else assertions


def _on_one_line(quoted: re.Match[str]) -> str:
    """Return a quoted script without the indentation of the plan around it, which Python would refuse."""
    if quoted[0] == "\\\n":
        return " "
    first_line, newline, rest = quoted[0].partition("\n")
    if len(first_line) == 1:
        rest = textwrap.dedent(rest[:-1]) + rest[-1:]
    return f"{first_line}{newline}{rest}".replace("\n", _QUOTED_NEWLINE)


def _whole_script(text: str, context: Context) -> list[str]:
    """Return lines that cannot run apart as one check, if the author gives them as a command."""
    if not context.is_automated or _has_open_quote(text) or "<<" in text or not _READS_AS_A_COMMAND.match(text):
        return []
    return [text] if reliable_part(text, context) == text else []


def _checks_in_lines(text: str, context: Context) -> list[str]:
    for sentence_end in _SENTENCE_END.finditer(shell.mask_quotes(text)):
        text = f"{text[: sentence_end.start()]}.\n{text[sentence_end.end() :]}"
    checks = []
    for line in shell.fence_lines(_OPENING_WORDS.sub("", text)):
        check = _check_in_line(line.command, context)
        if check:
            checks.append(line.setup + check)
    return checks


def _check_in_line(line: str, context: Context) -> str | None:
    masked = shell.mask_quotes(line).partition(" #")[0].rstrip()
    prose = _PROSE_BEGINS.search(masked)
    if prose:
        return _check_before_prose(line[: prose.start()], line[prose.start() :], context)

    command = line[: len(masked)]
    has_arguments = context.is_automated and " -" in masked
    if _has_open_quote(command) or (_ENDS_IN_WORDS.search(masked) and not has_arguments):
        return None
    if not _READS_AS_A_COMMAND.match(masked):
        context = context._replace(is_automated=False)
    return reliable_part(command, context)


def _check_before_prose(command: str, prose: str, context: Context) -> str | None:
    """Return a command that words follow, if it is sure to be meant to exit with 0."""
    if _QUALIFIES.search(prose) or _ONLY_LISTS.search(command):
        return None
    if shell.looks_like_a_check(command):
        return command
    if prints_nothing_to_read(command) and holds_despite(prose, command) and not warns_against_command(prose):
        return _check_in_line(command, context)
    return None


def _has_open_quote(command: str) -> bool:
    masked = shell.mask_quotes(command)
    return "'" in masked or '"' in masked
