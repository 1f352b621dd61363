"""The command line's contract: exit codes, JSON, and what it refuses."""

import subprocess
import sys

import pytest
from world import OPUS, PLAN

PYPROJECT = b"\xef\xbb\xbf# caf\xc3\xa9\r\n[project]\r\nname = 'x'  # mine\r\ndependencies = ['pytest']"
PLANS = {"good.md": PLAN, "typo.md": "1. Edit `apq.txt`\n"}


@pytest.mark.parametrize(
    ("files", "words", "message"),
    [
        ({}, ("run", "  ", "--yes"), "task is empty"),
        ({}, ("run", "--yes"), "Give the task as an argument"),
        ({}, ("run", "x"), "--yes"),
        ({}, ("run", "x", "--yes", "--exec", "hiaku"), "Did you mean haiku?"),
        ({}, ("run", "x", "--yes", "--plan", "opusplan"), "--plan opus --exec sonnet"),
        ({}, ("run", "x", "--yes", "--preset", "thrify"), "Did you mean thrifty?"),
        ({}, ("run", "x", "--yes", "--via", "teleport"), "auto, switch, handoff or stay"),
        ({}, ("run", "x", "--yes", "--verify", "no-such-program -q"), "no-such-program is not on PATH"),
        ({}, ("run", "x", "--exce", "haiku"), "No such option"),
        ({"pyproject.toml": "[tool.planexec\n"}, ("run", "x", "--yes"), "not valid TOML"),
        ({}, ("handoff", "absent.md"), "Cannot read"),
        ({"p.md": "\n\n"}, ("handoff", "p.md"), "is empty"),
        ({"p.md": b"\x89PNG\0\0"}, ("handoff", "p.md"), "not UTF-8"),
        ({"p.md": "x" * 2_000_001}, ("check", "--static", "p.md"), "2 MB"),
        ({"p.md": PLAN}, ("handoff", "p.md", "--steps", "3-5"), "plan of 1 steps"),
        ({}, ("resume",), "no runs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_makes_no_request(world, files, words, message):
    world.write(files)
    code, result = world.json(*words)
    assert code == 2
    assert result["status"] == "invalid"
    assert message in result["error"]
    assert world.api.exchanges == []


def test_static_check_of_several_plans_passes_with_a_warning(world):
    world.write(PLANS)
    done = world.cli("check", "--static", *PLANS)
    assert done.returncode == 0
    assert "typo.md:1: warning: apq.txt does not exist; did you mean app.txt?" in done.stdout


def test_strict_static_check_fails_on_a_warning(world):
    world.write(PLANS)
    done = world.cli("check", "--static", "--strict", *PLANS)
    assert done.returncode == 3


def test_quote_prices_each_route_without_a_request(world):
    world.write({"p.md": PLAN})
    code, result = world.json("quote", "p.md", "--context", "300k", "--exec", "sonnet")
    estimates = result["quote"]["estimates"]
    assert code == 0
    assert [estimate["route"] for estimate in estimates] == ["stay", "switch", "handoff"]
    assert estimates[1]["one_off_usd"] == pytest.approx(0.75)
    assert world.api.exchanges == []


def test_doctor_names_conflicting_settings_without_a_request(world):
    world.user_settings(availableModels=["opus"], env={"CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"})
    done = world.cli("doctor")
    assert done.returncode == 4
    assert f"opus is {OPUS}" in done.stdout
    assert "excludes sonnet" in done.stdout
    assert "SUBAGENT_MODEL_FORCE" in done.stdout
    assert world.api.exchanges == []


@pytest.fixture
def initialised_pyproject(world):
    world.write({"pyproject.toml": PYPROJECT})
    assert world.cli("init").returncode == 0
    return world.repo / "pyproject.toml"


def test_init_keeps_every_byte_and_the_line_ends(initialised_pyproject):
    written = initialised_pyproject.read_bytes()
    assert written.startswith(PYPROJECT)
    assert written.count(b"\n") == written.count(b"\r\n")


def test_a_second_init_changes_nothing(world, initialised_pyproject):
    written = initialised_pyproject.read_bytes()
    assert world.cli("init").returncode == 0
    assert initialised_pyproject.read_bytes() == written


def test_init_without_a_pyproject(world):
    world.write({"package.json": {"scripts": {"test": "node --test"}}})
    _, result = world.json("init")
    assert '"npm test"' in result["added"]
    assert "[tool" not in world.read("planexec.toml")


def test_presets_names_the_source_of_each_value(world, initialised_pyproject):
    _, result = world.json("presets", PLANEXEC_EXEC="haiku")
    settings = result["settings"]
    assert settings["verify"] == {"value": ["pytest -q"], "source": str(initialised_pyproject)}
    assert settings["exec"]["source"] == "PLANEXEC_EXEC"
    assert settings["via"]["source"] == "default"


@pytest.mark.parametrize("words", [["--help"], ["presets"], ["runs"], ["check", "--static", "p.md"]])
def test_light_commands_never_import_the_sdk(world, words):
    world.write({"p.md": PLAN})
    command = [sys.executable, "-X", "importtime", "-m", "planexec", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0
    assert "typer" in done.stderr
    assert "claude_agent_sdk" not in done.stderr


def test_the_demo_verifies_on_its_own_scripted_api(world):
    done = world.cli("demo")
    assert done.returncode == 0
    assert "scripted" in done.stderr
    assert "Sent back: The tests in test_slugs.py pass on the old code too" in done.stderr
    assert "failed (exit 1)" in done.stderr
    assert "verified" in done.stdout
    assert world.api.exchanges == []
