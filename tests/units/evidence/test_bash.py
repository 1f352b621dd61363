import subprocess

import pytest

from planexec.checks.bash import shell_command
from planexec.plans.checks import join_commands


def exit_code(command, folder):
    return subprocess.run(shell_command(command), cwd=folder, capture_output=True).returncode


@pytest.mark.parametrize(
    "command",
    [
        "false | tail -5",
        "false 2>&1 | tee log",
        "false | /usr/bin/tail",
        "false | sort | tail -1",
        "(cd . && false | tail)",
        "echo x | grep -q x && false | tee log",
        "false\ntrue",
        "false && true\ntrue",
        "! true\ntrue",
        "true\nfalse | tail\ntrue",
        "echo x | grep -q y",
        "if true; then\n  false\nfi\ntrue",
        "true\nif",
        "set -o pipefail; false | grep -v x | wc",
    ],
)
def test_a_failure_is_not_lost(command, tmp_path):
    assert exit_code(command, tmp_path) != 0


@pytest.mark.parametrize(
    "command",
    [
        "(echo usage; exit 2) | grep -q usage",
        "yes | grep -q y",
        "yes | head -1",
        "yes | head -3 | tee log",
        "true | tail; yes | head -1",
        "false || true\ntrue",
        "! false\ntrue",
        "! false | tail",
        "false; true",
        "false\ntest $? = 1",
        "set +e\nfalse\ntrue",
        "false | tee log; test ${PIPESTATUS[0]} = 1",
        "echo 'false; A=1' > settings\nsource settings\n[[ $A == 1 ]]",
        "cat > file <<EOF\nfalse\nEOF\ngrep -q false file",
        "test a \\\n  = a\ntrue",
        "false ||\n  true\n# a comment\n\ntest $# = 0",
        "test 'a\nb' != a",
        "mkdir made && cd $_ && test ${PWD##*/} = made",
    ],
)
def test_a_command_keeps_its_meaning(command, tmp_path):
    assert exit_code(command, tmp_path) == 0


def test_the_failing_lines_exit_code_is_kept(tmp_path):
    assert exit_code("no-such-program\ntrue", tmp_path) == 127


@pytest.mark.parametrize("block", ["false | tail # quietly", "false && true\ntrue", "! true\ntrue"])
def test_a_failure_is_not_lost_among_joined_checks(block, tmp_path):
    assert exit_code(join_commands([block, "true"]), tmp_path) != 0


def test_joined_checks_each_get_a_bash_of_their_own(tmp_path):
    joined = join_commands(["A=1\n[[ $A == 1 ]]\nexit 0", "test -z $A && touch ran"])
    assert exit_code(joined, tmp_path) == 0
    assert (tmp_path / "ran").exists()
