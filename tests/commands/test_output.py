"""Output that cannot be written, and file names that cannot be encoded."""

import os
import subprocess

import pytest
from world import BIN, PLAN

LATIN_1_NAME = os.fsdecode(b"caf\xe9.md")
needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def in_shell(arguments):
    return subprocess.run(["sh", "-c", f'"$0" {arguments}', BIN / "planexec"], capture_output=True, text=True)


@needs_dev_full
@pytest.mark.parametrize("arguments", ["runs", "runs --json", "--help"])
def test_a_full_disk_fails_the_command_with_one_message(world, arguments):
    done = in_shell(f"{arguments} >/dev/full")
    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "Cannot write to stdout: No space left on device" in message


@needs_dev_full
def test_a_full_disk_does_not_hide_the_commands_own_failure(world):
    world.write({"typo.md": "1. Edit `apq.txt`\n"})
    done = in_shell("check --static --strict typo.md >/dev/full")
    assert done.returncode == 3
    assert "Cannot write to stdout" in done.stderr


@pytest.mark.parametrize("arguments", ["runs", "runs --json", "run task --yes"])
def test_a_closed_stdout_is_refused_before_any_request(world, arguments):
    done = in_shell(f"{arguments} >&-")
    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "Cannot write to stdout: it is closed" in message
    assert world.api.exchanges == []


@pytest.mark.parametrize("words", [["presets"], ["presets", "--json"]])
def test_a_reader_that_leaves_early_is_no_failure(world, words):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "w") as pipe:
        done = subprocess.run([BIN / "planexec", *words], stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0
    assert done.stderr == ""


@pytest.fixture
def plan_with_a_latin_1_name(world):
    try:
        world.write({LATIN_1_NAME: PLAN})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    return LATIN_1_NAME


def test_a_name_that_is_not_utf_8_is_printed_with_a_replacement(world, plan_with_a_latin_1_name):
    done = world.cli("check", "--static", plan_with_a_latin_1_name)
    assert done.returncode == 0
    assert "caf\ufffd.md: ok" in done.stdout


def test_a_name_that_is_not_utf_8_gives_valid_json(world, plan_with_a_latin_1_name):
    code, result = world.json("check", "--static", plan_with_a_latin_1_name, plan_with_a_latin_1_name)
    assert code == 0
    assert result["runs"][0]["plan"].endswith("caf\ufffd.md")


def test_an_error_about_a_name_that_is_not_utf_8_gives_valid_json(world):
    code, result = world.json("handoff", LATIN_1_NAME)
    assert code == 2
    assert "caf\ufffd.md" in result["error"]
