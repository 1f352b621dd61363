import pytest

from planexec.policy.commands import is_read_only


@pytest.mark.parametrize(
    "line",
    [
        "git log --oneline -5 && git status | head",
        "grep -rn 'a > b; $(c)' src 2>/dev/null",
        'rg "end$" -g "*.{ts,tsx}" 2>&1',
        "cd src; sed -n '10,20p' a.py",
        "find . -name '*.py' | sort | uniq -c",
        "git branch -a",
        "git ls-files -z | xargs -0 wc -l",
        "(cd src && grep -rn x --include=*.{ts,tsx} .)",
        "find . -executable -exec grep -i x {} +",
        "sed -n '/a b/,/^$/p' f; awk 'NR>=10 && NR<=20' f; python --version",
    ],
)
def test_commands_that_only_read(line):
    assert is_read_only(line)


@pytest.mark.parametrize(
    "line",
    [
        "ls > out",
        "ls >&out",
        "ls\nrm a",
        "ls & rm a",
        "ls #'\nrm a #'",
        "echo $(rm a)",
        'echo "`rm a`"',
        "cat <(rm a)",
        "cat <<E\n$(rm a)\nE",
        "echo '<<E'\nrm a\nE",
        "find . -delete",
        "find . -exec rm {} +",
        "sort -o a b",
        "sort {-o,a} b",
        "sed -i s/a/b/ c",
        "sed -n '1p;w out' a",
        "git diff --output=a",
        "git -c core.pager=x log",
        "git branch new",
        "git stash",
        "ls | xargs rm",
        "ls | xargs sort",
        "awk '{print > \"a\"}' f",
        "awk 'BEGIN{system(\"x\")}'",
        "sed -n 1p -i f",
        "echo ${x:=$(rm a)}",
        "X=1 ls",
        "python -c 1",
        "ls 'unclosed",
        "ls \0",
    ],
)
def test_commands_that_might_write(line):
    assert not is_read_only(line)


@pytest.mark.parametrize("line", ["cat /etc/hosts", "ls ..", "ls ~", "cat $HOME/a", "grep --file=/a b", "cd"])
def test_reading_outside_the_folder_does_not_count_as_inside(line):
    assert is_read_only(line)
    assert not is_read_only(line, inside=True)


def test_a_sed_pattern_is_not_taken_for_an_absolute_path():
    assert is_read_only("sed -n /main/p app.py", inside=True)
