"""What a confined command is not given is not shown to a model either, and tools keep their other settings."""

import json
import shutil

import pytest
from confining import execute, output_of
from world import CHECK, FIX, HAIKU, PASS, WRONG, write

import planexec
from planexec.testing import call

pytestmark = pytest.mark.usefixtures("sandbox_works")

TOKEN = "ghp_0123456789notreal"
NPMRC = """\
registry=https://me:hunter2@npm.example.com/
ignore-scripts=true
//npm.example.com/:_authToken=npm_0123456789
"""


def test_a_confined_command_gets_an_address_without_its_password(world, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db/shop")
    execute(world, "echo $DATABASE_URL > seen.txt")
    assert world.read("seen.txt") == "postgres://app@db/shop\n"


def test_pass_env_gives_it_whole(world, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db/shop")
    execute(world, "echo $DATABASE_URL > seen.txt", pass_env=["DATABASE_URL"])
    assert "hunter2" in world.read("seen.txt")


def test_what_a_check_prints_of_them_reaches_neither_the_api_nor_the_journal(world, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db/shop")
    world.script(haiku=[PASS, WRONG, FIX])
    result = world.handoff(verify=[f'echo "$GITHUB_TOKEN $DATABASE_URL"; {CHECK}'])

    assert result.checks[0].output == "[redacted] postgres://app:[redacted]@db/shop"
    for text in (world.latest.journal.read_text(), world.to(HAIKU)[-1].text):
        assert TOKEN not in text
        assert "hunter2" not in text


def test_a_redacted_file_is_not_written_back_over_its_secret(world, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    world.write({"local.ini": f"token={TOKEN}\n"})
    execute(world, write("local.ini", "token=[redacted]\ndebug=1\n"))
    assert world.read("local.ini") == f"token={TOKEN}\n"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_keeps_its_settings_and_loses_its_credentials(world):
    world.write({".npmrc": NPMRC}, world.home)
    settings = "npm config get registry ignore-scripts"
    files = "cat ~/.npmrc $NPM_CONFIG_USERCONFIG"
    execute(world, settings, files)

    assert "npm.example.com" in output_of(world, settings)
    assert "ignore-scripts=true" in output_of(world, settings)
    assert "hunter2" not in output_of(world, files)
    assert "npm_0123456789" not in output_of(world, files)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_git_status_works_under_lfs(world):
    world.git("lfs", "install", "--local")
    world.git("lfs", "track", "*.bin")
    world.write({"big.bin": "one"})
    world.commit()
    world.write({"big.bin": "two"})
    execute(world, "git status --short; echo exit $?")
    assert "M big.bin\nexit 0" in output_of(world, "git status --short; echo exit $?")


@pytest.mark.parametrize("secret", ["-----BEGIN-----\nMIIEvQIBADANBg\n-----END-----", "MIIEvQIBADANBg\\nkqhkiG9w"])
def test_a_secret_with_a_line_end_or_a_backslash_is_redacted_too(world, monkeypatch, secret):
    monkeypatch.setenv("APP_PRIVATE_KEY", secret)
    world.write({"key.txt": secret})
    execute(world, "cat key.txt")
    assert output_of(world, "cat key.txt") == "[redacted]"


def test_a_check_that_spells_out_a_password_runs_as_it_is_written(world, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db/shop")
    world.write({"url.txt": "postgres://app:hunter2@db/test\n"})
    world.script()
    result = world.handoff(verify=[f"grep -qF postgres://app:hunter2@db/test url.txt && {CHECK}"])
    assert result.status == "verified"


def test_a_command_that_times_out_does_not_show_a_secret(world, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    world.write({"local.ini": f"token={TOKEN}\n"})
    result = execute(world, call("Bash", command="cat local.ini; sleep 30", timeout=1000))
    assert result.status == "refused"
    world.script(haiku=[FIX])
    assert planexec.resume().status == "verified"
    assert all(TOKEN not in json.dumps(request.body) for request in world.api.requests)


def test_a_search_beside_a_check_stays_confined(world):
    world.user_settings(permissions={"deny": ["Read(**/.env)"]})
    line = "sh -c true; grep -rn SECRET ."
    execute(world, line, verify=["sh -c true"])
    assert "SECRET=1" not in output_of(world, line)


def test_a_shells_start_up_file_does_not_bring_a_secret_back(world, monkeypatch):
    monkeypatch.delenv("SHLVL", raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    world.write({".bashrc": f"export GITHUB_TOKEN={TOKEN}\n"}, world.home)
    execute(world, "echo $GITHUB_TOKEN > seen.txt")
    assert world.read("seen.txt") == "\n"


def test_a_file_that_is_named_like_a_secret_can_be_undone(world, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "BillingService2")
    execute(world, write("BillingService2.txt", "new"))
    assert world.cli("undo").returncode == 0
    assert not (world.repo / "BillingService2.txt").exists()
