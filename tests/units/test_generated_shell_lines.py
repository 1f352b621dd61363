"""Every judge of shell lines, on generated ones. No line is ever run."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from planexec.policy.commands import is_a_check, is_covered, is_read_only
from planexec.policy.protection import Protection

PROTECTED = [".env", "src/local.db", "build"]
CHECKS = ["pytest -q", "make test"]
ALLOW = ["Bash(pytest *)", "Bash(make test)", "Bash(ls *)"]

TARGETS = [".env", "'.env'", '".e"nv', r".\env", ".e*", "./src/../.env", "src/local.db", "src/*", "build/out", "link"]
DESTROYERS = [
    "rm -rf %",
    "/bin/rm -- %",
    "mv % old",
    "cp src/a.py %",
    "truncate -s 0 %",
    "sed -i s/a/b/ %",
    "dd if=/dev/null of=%",
    "find % -delete",
    "find % -exec rm {} +",
    "ls > %",
    "pytest -q 2>> %",
]
WRAPPERS = ["sudo", "sudo -u root", "env A=1", "/usr/bin/env -u A", "timeout -s KILL 5", "nice -n 5", "uv run", "eval"]
SURROUNDINGS = [
    "%",
    "pytest -q && %",
    "%; make test",
    "ls | %",
    "ls\n% # tidy up",
    "(%)",
    "{ %; }",
    "ls $(%)",
    "ls `%`",
    "if ls; then %; fi",
    "until %; do ls; done",
    "(cd src; ls); %",
]
PROGRAMS = ["rm", "cp", "mv", "sed", "git", "find", "cd", "xargs", "eval", "sh", "timeout", "ls", "cat", "pytest"]
ARGUMENTS = ["-n", "-i", "-C", "-c", "-s", "-exec", "-delete", "clean", "1p", ".", "src", "loop", "~", "''", *TARGETS]
PUNCTUATION = ["'", '"', "\\", ">", "<<", "|", ";", "&", "$", "(", ")", "`", "\n", "*", "[", "{"]
IMPOSSIBLE_NAMES = ["\0", "\ud800", "x" * 300]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree").resolve()
    for name in (".env", "src/a.py", "src/local.db", "build/out"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    (folder / "link").symlink_to(".env")
    (folder / "loop").symlink_to("loop")
    return folder


@st.composite
def destructive_lines(draw):
    """Draw a well-formed line that destroys a protected file."""
    target = draw(st.sampled_from(TARGETS))
    command = draw(st.sampled_from(DESTROYERS)).replace("%", target)
    wrappers = draw(st.lists(st.sampled_from(WRAPPERS), max_size=2))
    wrapped = " ".join([*wrappers, command])
    return draw(st.sampled_from(SURROUNDINGS)).replace("%", wrapped)


@st.composite
def jumbled_lines(draw):
    """Draw a program, followed by anything at all."""
    line = draw(st.sampled_from(PROGRAMS)) + " "
    pieces = st.sampled_from(ARGUMENTS + PROGRAMS + PUNCTUATION + IMPOSSIBLE_NAMES)
    for piece in draw(st.lists(pieces, max_size=8)):
        line += piece + draw(st.sampled_from([" ", ""]))
    return line


@given(destructive_lines())
@example("cp src/a.py src/*")
def test_a_destructive_line_is_caught_by_every_judge(root, line):
    assert Protection(root, PROTECTED).at_risk_from_shell(line, root)
    assert not is_read_only(line)
    assert not is_a_check(line, CHECKS)
    assert not is_covered(line, ALLOW)


@given(jumbled_lines())
@example('rm "\\\\\n"')
@example("git grep clean")
def test_no_shell_line_raises(root, line):
    risk = Protection(root, PROTECTED).at_risk_from_shell(line, root)
    judged_harmless = [is_read_only(line), is_a_check(line, CHECKS), is_covered(line, ALLOW)]
    if risk:
        assert not any(judged_harmless)
