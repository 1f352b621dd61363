"""The sandbox's decisions that need no command to run."""

import pytest

from planexec.config.credentials import Credentials, is_named_like_a_secret
from planexec.config.load import load
from planexec.errors import Invalid
from planexec.paths import Kind
from planexec.policy.commands import is_forbidden, rules_for
from planexec.project import Project
from planexec.sandbox import obstacles
from planexec.sandbox.confinement import Access, Confinement, choose_guards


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
        ("git checkout a.txt", "Bash(git checkout a.txt)"),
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


@pytest.mark.parametrize(
    ("variable", "value", "printed", "shown"),
    [
        ("PGPASSWORD", "short", "PGPASSWORD=short, in short", "PGPASSWORD=[redacted], in short"),
        ("DB_PASSWORD", "correct-horse-battery", "a correct-horse-battery", "a [redacted]"),
        ("SONAR_PROJECT_KEY", "billing_service", "billing_service/a.py", "billing_service/a.py"),
        ("MYSQL_PWD", "Correct-Horse-1", "a Correct-Horse-1", "a [redacted]"),
        ("AUTH_BACKEND", "accounts.backends", "accounts.backends", "accounts.backends"),
        ("DSN", "host=db password=pw", "host=db password=pw", "host=db password=[redacted]"),
        ("REDIS_URL", "redis://:a@b@cache", "redis://:a@b@cache", "redis://:[redacted]@cache"),
        ("INDEX", f"https://{'t' * 30}@host/", f"{'t' * 30}", "[redacted]"),
        ("REMOTE", "ssh://git@host:22/a@b", "ssh://git@host:22/a@b", "ssh://git@host:22/a@b"),
    ],
)
def test_a_secret_is_redacted_and_an_ordinary_word_is_not(variable, value, printed, shown):
    assert Credentials({variable: value}).redact(printed) == shown
