import pytest

from planexec.config.load import load
from planexec.policy import trust


def items_to_trust(world):
    config = load(world.repo)
    return [*trust.claude_items(config.project), *trust.config_items(config)]


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "x"},
        {".claude/settings.json": {"model": "opus", "permissions": {"deny": ["Bash"]}}},
        {".claude/skills/a/SKILL.md": "Prefer `info!` to `println!`"},
        {"planexec.toml": 'exec = "haiku"\npermissions = "edits"'},
    ],
)
def test_files_that_run_nothing_need_no_trust(world, files):
    world.write(files)
    assert items_to_trust(world) == []


@pytest.mark.parametrize(
    "files",
    [
        {".claude/settings.local.json": {"env": {"ANTHROPIC_BASE_URL": "x"}}},
        {".claude/settings.json": {"apiKeyHelper": "x"}},
        {".claude/settings.json": {"permissions": {"allow": ["Bash"]}}},
        {".mcp.json": {"mcpServers": {"a": {"command": "x"}}}},
        {".claude/commands/deep/a.md": "Now: !`date`"},
        {".claude/agents/a.md": "---\nhooks:\n  Stop: []\n---"},
        {"planexec.toml": 'verify = ["make"]'},
        {"planexec.toml": 'templates = "t"', "t/plan.md": "x"},
    ],
)
def test_files_that_run_or_set_something_need_trust(world, files):
    world.write(files)
    assert items_to_trust(world)


def test_secrets_in_settings_are_not_printed(world):
    world.write({".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": "sk-private"}}})
    [item] = items_to_trust(world)
    assert "ANTHROPIC_API_KEY" in item.description
    assert "sk-private" not in item.description
