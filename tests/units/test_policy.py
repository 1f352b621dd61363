import pytest
from hypothesis import given
from hypothesis import strategies as st

from planexec.config.load import load
from planexec.policy import suite, trust
from planexec.policy.commands import is_a_check, is_allowed
from planexec.policy.protection import Protection
from planexec.policy.readonly import is_read_only
from planexec.policy.subagents import aliases_for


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
def test_commands_that_only_look(line):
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
    ],
)
def test_commands_that_might_write(line):
    assert not is_read_only(line)


@pytest.fixture
def protection(world):
    world.write({"src/a.py": "", "src/local.db": "", "build/out": "", "docs/a.md": ""})
    return Protection(world.repo, [".env", "src/local.db", "build", "docs/__pycache__"])


@pytest.mark.parametrize(
    "line",
    [
        "rm -f .e*",
        "cd src && rm ../.env",
        "rm -rf src",
        "rm -rf .",
        "/bin/rm build/out",
        "mv .env old",
        "cp docs/a.md .env",
        "echo x >> .env",
        "cat <<'E' > .env\nx\nE",
        "sed -i s/a/b/ .env",
        "git clean -fdx",
        "find . -name '*.db' -delete",
        "ls -A | xargs rm",
        "f=.env; rm $f",
        "rm $(ls -A)",
        "sudo sh -c 'rm .env'",
        "rm .git/index",
        "(cd src && ls); rm .env",
        "cd src && cd - && rm -rf build",
        "pushd src; popd; rm -rf build",
        "cd $PWD && echo x > .env",
        "echo x > $F",
        "ls | xargs -I % rm %",
        "curl -so .env localhost",
        "uv run rm -rf build",
        "git clean -fd",
        "echo x > .git/hooks/pre-commit",
    ],
)
def test_what_undo_could_not_bring_back(world, protection, line):
    assert protection.at_risk_from_shell(line, world.repo)


@pytest.mark.parametrize(
    "line",
    [
        "rm src/a.py",
        "rm -r docs",
        "mv docs/a.md src",
        "cp .env new",
        "cat .env",
        "echo x > build/new",
        "sed -n 1p $F",
        "sed -i '' s/a/b/ src/a.py",
        "find . -exec grep -il install {} +",
        "find . -name __pycache__ -exec rm -r {} +",
        "cat > 'src/$id.tsx'",
        "cd docs && rm -r .",
    ],
)
def test_what_undo_could(world, protection, line):
    assert protection.at_risk_from_shell(line, world.repo) is None


def test_an_ignored_file_that_the_run_made_is_the_runs(world, protection):
    assert protection.at_risk_from_write(world.repo / "build/new") is None
    world.write({"build/new": "x"})
    assert protection.at_risk_from_write(world.repo / "build/new") is None


@given(
    st.lists(
        st.sampled_from(
            ["rm", "sed", "-n", "git", "-C", "find", "cp", "cd", " ", "'", '"', "\\", ">", "|", "$", "(", "\n", "a"]
        )
    )
)
def test_no_shell_line_raises(tmp_path_factory, parts):
    line, root = "".join(parts), tmp_path_factory.getbasetemp()
    assert not (is_read_only(line) and Protection(root, []).at_risk_from_shell(line, root))


def test_checks_and_rules():
    assert is_a_check('uv run pytest a.py::b -v; echo "exit: $?"', ["uv run pytest -q"])
    assert not is_a_check("rm -rf dist ../other", ["rm -rf dist && make"]) and not is_a_check(
        "make deploy", ["make -j4"]
    )
    assert is_a_check("cd web && npm test -- a.ts | tail", ["cd web && npm test"])
    assert not any(is_a_check(line, ["pytest -q"]) for line in ("pytest -q; rm a", "pytest -q > a", "cat /etc/x"))
    assert is_allowed("make && make test", ["Bash(make *)"], []) and is_allowed("npm test", ["Bash(npm:*)"], [])
    assert not any(
        is_allowed(line, ["Bash(make *)"], ["Bash(make deploy)"])
        for line in ("make; rm a", "maker", "make $(x)", "make deploy")
    )


@pytest.mark.parametrize(
    ("files", "asks"),
    [
        ({"CLAUDE.md": "x", ".claude/settings.json": {"model": "opus", "permissions": {"deny": ["Bash"]}}}, False),
        (
            {
                ".claude/skills/a/SKILL.md": "Prefer `info!` to `println!`",
                "planexec.toml": 'exec = "haiku"\npermissions = "edits"',
            },
            False,
        ),
        ({".claude/settings.local.json": {"env": {"ANTHROPIC_BASE_URL": "x"}}}, True),
        ({".claude/settings.json": {"apiKeyHelper": "x"}}, True),
        ({".claude/settings.json": {"permissions": {"allow": ["Bash"]}}}, True),
        ({".mcp.json": {"mcpServers": {"a": {"command": "x"}}}}, True),
        ({".claude/commands/deep/a.md": "Now: !`date`"}, True),
        ({".claude/agents/a.md": "---\nhooks:\n  Stop: []\n---"}, True),
        ({"planexec.toml": 'verify = ["make"]'}, True),
        ({"planexec.toml": 'templates = "t"', "t/plan.md": "x"}, True),
    ],
)
def test_what_needs_trust(world, files, asks):
    world.write(files)
    config = load(world.repo)
    assert bool([*trust.claude_items(config.project), *trust.config_items(config)]) == asks


def test_secrets_in_settings_are_not_printed(world):
    world.write({".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": "sk-private"}}})
    [item] = trust.claude_items(load(world.repo).project)
    assert "ANTHROPIC_API_KEY" in item.description and "sk-private" not in item.description


def test_only_the_runners_part_of_a_shared_file_counts():
    old = b"[project]\nname = 'a'\n"
    assert suite.runner_part("pyproject.toml", old) == suite.runner_part("pyproject.toml", old + b"dependencies = []")
    assert suite.runner_part("pyproject.toml", old) != suite.runner_part(
        "pyproject.toml", old + b"[tool.pytest]\na = 1"
    )
    assert suite.configures_runner("check.py", ["python check.py"]) and not suite.configures_runner(
        "a.txt", ["grep x a.txt"]
    )


def test_every_model_of_a_session_gets_an_alias_that_reaches_it():
    aliases = aliases_for(["claude-opus-5-6", "gateway", "claude-opus-4-8"])
    assert aliases["claude-opus-5-6"] == "opus" and len(set(aliases.values())) == 3
