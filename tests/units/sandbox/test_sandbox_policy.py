"""The sandbox's decisions that need no command to run."""

from pathlib import Path

import pytest

from planexec.config.credentials import Credentials, is_named_like_a_secret
from planexec.config.load import load
from planexec.errors import Invalid
from planexec.paths import Kind
from planexec.policy.commands import is_forbidden, rules_for
from planexec.project import Project
from planexec.sandbox import obstacles
from planexec.sandbox.confinement import Access, Confinement, choose_guards
from planexec.sandbox.seatbelt import Seatbelt


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK"])
def test_a_variable_is_named_like_a_secret(name):
    assert is_named_like_a_secret(name)


@pytest.mark.parametrize("name", ["PATH", "MAX_THINKING_TOKENS", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0"])
def test_a_variable_is_not_named_like_a_secret(name):
    assert not is_named_like_a_secret(name)


def test_aws_keys_are_the_models_only_on_bedrock():
    assert "AWS_SECRET_ACCESS_KEY" in Credentials({"CLAUDE_CODE_USE_BEDROCK": "1"}).names
    assert "AWS_SECRET_ACCESS_KEY" not in Credentials({}).names


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("npm install left-pad | tail", "Bash(npm install *)"),
        ("python -c 1", "Bash(python -c 1)"),
        ("curl $URL > a", "Bash(curl $URL > a)"),
    ],
)
def test_the_rule_for_commands_like_one(line, rule):
    assert rules_for(line) == (rule,)


def test_a_deny_rule_sees_through_a_wrapper():
    assert is_forbidden("timeout 5 git push", ["Bash(git push *)"])


def test_an_unknown_sandbox_mode_is_refused(world):
    with pytest.raises(Invalid, match="Choose true, false or"):
        load(world.repo, {"sandbox": "maybe"})


def test_thousands_of_ignored_files_in_a_folder_take_one_mount(world):
    names = [f"build/{number}.js" for number in range(2_000)]
    world.write(dict.fromkeys(names, ""))
    at_risk = {".env": Kind.SECRET, "src/a/huge.bin": Kind.OTHER} | dict.fromkeys(names, Kind.OTHER)
    guards = choose_guards(world.repo, at_risk, has_network=False)
    assert guards.read_only == [
        ".env",
        "build",
        "src/a/huge.bin",
    ]


@pytest.mark.parametrize(
    "message",
    [
        "touch: cannot touch '.env': Read-only file system",
        "bash: line 1: .env: Read-only file system",
        "Error: EROFS: read-only file system, open '.env'",
        "rm: cannot remove '.env': Device or resource busy",
    ],
)
def test_the_path_that_could_not_be_written_is_found(world, message):
    confinement = Confinement(paths={world.repo: Access.WRITE, world.repo / ".env": Access.READ})
    [found] = obstacles.find("x" * 5_000, message, confinement, Project(world.repo), has_network=False)
    assert (found.key, found.values) == ("writable", (".env",))


def test_seatbelt_puts_the_inner_rule_last_and_quotes_paths():
    paths = {Path('/a"b/.git'): Access.READ, Path('/a"b'): Access.WRITE}
    profile = Seatbelt(network=False).profile(Confinement(paths=paths))
    allowing = profile.index(r'(allow file-read* file-write* (subpath "/a\"b"))')
    assert allowing < profile.index(r'(deny file-write* (subpath "/a\"b/.git"))')
