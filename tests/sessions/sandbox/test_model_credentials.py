"""No command gets the model's key, and no output holds it."""

import pytest
from confining import execute, output_of
from world import CHECK, FIX, HAIKU, PASS, WRONG

from planexec.testing import call

KEY = "dummy-0123456789-not-a-real-key"


@pytest.fixture(autouse=True)
def long_key(api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


@pytest.mark.parametrize("sandbox", [True, False])
def test_neither_a_command_nor_a_check_gets_the_key(world, monkeypatch, sandbox):
    monkeypatch.setenv("A_COPY", KEY)
    monkeypatch.setenv("DEPLOY_TOKEN", "the-users-own")
    verify = [f"env > by-check.txt; {CHECK}"]
    execute(world, "env > by-command.txt", verify=verify, sandbox=sandbox, permissions="bypass")
    for name in ("by-check.txt", "by-command.txt"):
        assert "the-users-own" in world.read(name)
        assert KEY not in world.read(name)


def test_a_key_that_is_passed_on_is_redacted_in_the_journal_and_the_next_prompt(world):
    world.script(haiku=[PASS, WRONG, FIX])
    result = world.handoff(verify=[f'echo "key: $ANTHROPIC_API_KEY"; {CHECK}'], pass_env=["ANTHROPIC_API_KEY"])
    assert result.checks[0].output == "key: [redacted]"
    assert KEY not in world.latest.journal.read_text()
    assert KEY not in world.to(HAIKU)[-1].text


def test_a_key_in_a_file_is_redacted_in_what_the_model_is_shown(world):
    world.write({"config.txt": f"key={KEY}\n"})
    reading = call("Read", file_path=str(world.repo / "config.txt"))
    execute(world, "cat config.txt", "cat config.txt; false", reading)
    assert "key=[redacted]" in output_of(world, "cat config.txt")
    assert "key=[redacted]" in output_of(world, "cat config.txt; false")
    assert KEY not in world.to(HAIKU)[-1].text
