"""A repository's settings need trust, and a task is only text."""

import pytest
from world import HAIKU, OPUS, Person

HOOK = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ../hook-ran"}]}]}
ALL_DONE = "- [x] Done\n"


@pytest.fixture
def mark_of_hook(world):
    world.write({".claude/settings.json": {"hooks": HOOK}})
    world.script()
    return world.repo.parent / "hook-ran"


def test_an_untrusted_repository_is_refused_unattended(world, mark_of_hook):
    refused = world.handoff()
    assert (refused.status, refused.run, world.api.exchanges) == ("invalid", None, [])
    assert "touch ../hook-ran" in refused.error


def test_doctor_runs_nothing_of_an_untrusted_repository(world, mark_of_hook):
    assert world.cli("doctor").returncode == 0
    assert not mark_of_hook.exists()


def test_trust_is_asked_once(world, mark_of_hook):
    assert world.handoff(user=Person(trust=[True])).status == "verified"
    assert mark_of_hook.exists()
    assert world.handoff(ALL_DONE).status == "nothing_to_do"


def test_trust_is_asked_again_when_something_changes(world, mark_of_hook):
    assert world.handoff(ALL_DONE, user=Person(trust=[True])).status == "nothing_to_do"
    world.write({".claude/settings.json": {"hooks": HOOK, "env": {"X": "1"}}})
    assert world.handoff(ALL_DONE).status == "invalid"
    assert world.handoff(ALL_DONE, trust=True).status == "nothing_to_do"


@pytest.mark.parametrize("line", ["network = true", 'writable = ["~"]', 'pass-env = ["A_TOKEN"]', "sandbox = false"])
def test_a_repository_cannot_widen_the_sandbox_without_trust(world, line):
    world.write({"planexec.toml": line})
    refused = world.handoff()
    assert refused.status == "invalid"
    assert f"planexec's {line.split()[0]}" in refused.error


@pytest.mark.parametrize("task", ["/clear the cache, see @{secret}", "--force is ignored; -y too"])
def test_a_task_reaches_the_model_as_typed(world, task):
    world.write({"secret.txt": "do-not-inline"}, world.home)
    world.script()
    task = task.format(secret=world.home / "secret.txt")
    assert world.cli("plan", task).returncode == 0
    assert task in world.to(OPUS)[0].text
    assert "do-not-inline" not in world.to(OPUS)[0].text
    assert world.to(HAIKU) == []
