import pytest

from planexec.config import claude_files
from planexec.config.load import load
from planexec.errors import Invalid
from planexec.project import Project

PYPROJECT = """\
[tool.planexec]
preset = "team"
exec = "from-table"
scout = "from-table"
verify = ["pytest -q"]

[tool.planexec.presets.team]
plan = "from-preset"
exec = "from-preset"
advisor = "from-preset"
review = "from-preset"
"""


def test_each_layer_beats_those_below_it(world, monkeypatch):
    world.write({".config/planexec/config.toml": 'scout = "from-user"\nretries = 5\n'}, world.home)
    world.write({"pyproject.toml": PYPROJECT})
    monkeypatch.setenv("PLANEXEC_ADVISOR", "from-env")
    monkeypatch.setenv("PLANEXEC_REVIEW", "from-env")

    settings = load(world.repo, {"review": "from-flag"}).settings

    assert settings.review == "from-flag"
    assert settings.advisor == "from-env"
    assert settings.exec == "from-preset"
    assert settings.scout == "from-table"
    assert settings.retries == 5
    assert settings.via == "auto"


def test_the_configuration_is_found_from_a_subfolder(world):
    world.write({"pyproject.toml": PYPROJECT, "pkg/pyproject.toml": "[project]\n"})
    config = load(world.repo / "pkg")
    assert config.settings.scout == "from-table"
    assert config.project.workdir == world.repo


def test_a_variable_can_give_a_list(world, monkeypatch):
    monkeypatch.setenv("PLANEXEC_ESCALATE", "sonnet, opus")
    assert load(world.repo).settings.escalate == ("sonnet", "opus")


def test_a_variable_can_give_a_number(world, monkeypatch):
    monkeypatch.setenv("PLANEXEC_BUDGET", "2.5")
    assert load(world.repo).settings.budget == 2.5


def test_by_default_opus_plans_and_sonnet_executes(world):
    settings = load(world.repo).settings
    assert settings.plan == "opus"
    assert settings.exec == "sonnet"


def test_a_built_in_preset_needs_no_file(world):
    assert load(world.repo, {"preset": "thrifty"}).settings.escalate == ("sonnet", "opus")


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(world):
    world.write({"pyproject.toml": PYPROJECT})
    clean = load(world.repo).settings
    world.write({"pyproject.toml": f"\ufeff# café\n{PYPROJECT}".replace("\n", "\r\n")})
    assert load(world.repo).settings == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("retrys = 1", "planexec.toml: unknown key retrys. Did you mean retries?"),
        ("[presets.a]\nplans_dir = 'x'", "unknown key presets.a.plans_dir"),
        ("[policy]\nmax_switch_usd = 1", "Did you mean max-switch-usd?"),
        ("[tool.planexec]\nexec = 'haiku'", "unknown key tool"),
        ("verify = 'pytest'", "bad value for verify"),
        ("budget = -1", "bad value for budget"),
        ("budget = nan", "bad value for budget"),
        ("budget = inf", "planexec.toml: bad value for budget. Expected a finite number."),
        ("verify-timeout = inf", "bad value for verify-timeout"),
        ("[presets.a]\nstall-timeout = inf", "bad value for presets.a.stall-timeout"),
        ("[models.x]\ninput = 1\noutput = inf", "bad value for models.x.output"),
        ("[policy]\nmonthly-usd = { opus = inf }", "bad value for policy.monthly-usd.opus"),
        ("allow = ['Bash(make']", "bad value for allow. 'Bash(make' is not a permission rule."),
        ("[presets.a]\nallow = ['Bash(make']", "bad value for presets.a.allow"),
        ("[policy]\nmodels = ['sonet']", "Did you mean sonnet?"),
        ("[models.x]\ninput = 1", "both `input` and `output`"),
        ("permissions = 'bypass'", "only from a flag or your own file"),
        ("plans-dir = '../elsewhere'", "outside the repository"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(world, text, message):
    world.write({"planexec.toml": text})
    with pytest.raises(Invalid) as raised:
        load(world.repo)
    assert message in str(raised.value)


def test_an_infinite_budget_is_refused_as_a_flag(world):
    with pytest.raises(Invalid, match="--budget: bad value for budget"):
        load(world.repo, {"budget": float("inf")})


def test_an_infinite_timeout_is_refused_as_a_variable(world, monkeypatch):
    monkeypatch.setenv("PLANEXEC_STALL_TIMEOUT", "inf")
    with pytest.raises(Invalid, match="PLANEXEC_STALL_TIMEOUT: bad value for stall-timeout"):
        load(world.repo)


@pytest.mark.parametrize("rule", ["Bash(make", "Bash make)", "Bash()", "(make)", "make test", "Bash(make) x"])
def test_a_malformed_allow_rule_is_refused(world, rule):
    with pytest.raises(Invalid, match="--allow: bad value for allow"):
        load(world.repo, {"allow": [rule]})


@pytest.mark.parametrize(
    "rule", ["Bash", "Bash(make *)", "Bash(python -c 'print(1)')", "Edit(/docs/**)", "mcp__team-docs__*"]
)
def test_a_well_formed_allow_rule_is_kept(world, rule):
    assert load(world.repo, {"allow": [rule]}).settings.allow == (rule,)


def test_bypass_is_taken_from_the_users_own_file(world):
    world.write({".config/planexec/config.toml": 'permissions = "bypass"'}, world.home)
    assert load(world.repo).settings.permissions == "bypass"


def test_the_variables_in_claude_codes_account_file_are_known_even_if_that_is_damaged_later(world):
    project = Project(world.repo)
    world.write({".claude.json": {"env": {"DEPLOY_TOKEN": "secret"}}}, world.home)
    assert claude_files.environment(project)["DEPLOY_TOKEN"] == "secret"

    world.write({".claude.json": '{"env": {"DEPLOY'}, world.home)
    assert "DEPLOY_TOKEN" not in claude_files.environment(project)


def test_a_project_cannot_choose_the_users_preset_for_bypass(world):
    world.write({".config/planexec/config.toml": '[presets.yolo]\npermissions = "bypass"'}, world.home)
    world.write({"planexec.toml": 'preset = "yolo"'})
    with pytest.raises(Invalid, match="only from a flag or your own file"):
        load(world.repo)
    assert load(world.repo, {"preset": "yolo"}).settings.permissions == "bypass"


def test_a_packages_own_file_does_not_hide_the_repositorys_policy(world):
    world.write({"planexec.toml": 'exec = "haiku"\n[policy]\nmodels = ["haiku"]', "pkg/planexec.toml": "retries = 1"})
    settings = load(world.repo / "pkg").settings
    assert (list(settings.policy.models), settings.exec) == (["haiku"], "sonnet")
