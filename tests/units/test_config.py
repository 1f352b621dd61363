import pytest

from planexec.api import Options
from planexec.config.load import OVERRIDABLE, load
from planexec.errors import Invalid
from planexec.names import refuse_mistyped, same_model, split_effort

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


def test_layers_from_a_subfolder(world, monkeypatch):
    world.write({"pyproject.toml": PYPROJECT, "pkg/pyproject.toml": "[project]\n"})
    world.write({".config/planexec/config.toml": 'scout = "from-user"\nretries = 5\n'}, world.home)
    for key, value in {
        "ADVISOR": "from-env",
        "REVIEW": "from-env",
        "ESCALATE": "sonnet, opus",
        "BUDGET": "2.5",
    }.items():
        monkeypatch.setenv(f"PLANEXEC_{key}", value)
    settings, project, *_ = load(world.repo / "pkg", {"review": "from-flag"})
    assert (settings.review, settings.advisor, settings.exec) == ("from-flag", "from-env", "from-preset")
    assert (settings.scout, settings.retries, settings.via) == ("from-table", 5, "auto")
    assert (settings.escalate, settings.budget, project.workdir) == (("sonnet", "opus"), 2.5, world.repo)


def test_defaults_and_built_in_presets(world):
    assert (load(world.repo).settings.plan, load(world.repo).settings.exec) == ("opus", "sonnet")
    assert load(world.repo, {"preset": "thrifty"}).settings.escalate == ("sonnet", "opus")


def test_a_file_as_windows_saves_it(world):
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
        ("[policy]\nmodels = ['sonet']", "Did you mean sonnet?"),
        ("[models.x]\ninput = 1", "both `input` and `output`"),
        ("permissions = 'bypass'", "only from a flag or your own file"),
        ("plans-dir = '../elsewhere'", "outside the repository"),
    ],
)
def test_a_bad_file_is_named_with_its_cure(world, text, message):
    world.write({"planexec.toml": text})
    with pytest.raises(Invalid) as raised:
        load(world.repo)
    assert message in str(raised.value)


def test_bypass_is_the_users_to_give(world):
    world.write({".config/planexec/config.toml": 'permissions = "bypass"'}, world.home)
    assert load(world.repo).settings.permissions == "bypass"


@pytest.mark.parametrize(
    ("spec", "parts"),
    [
        ("Opus[1M]:HIGH", ("opus[1m]", "high")),
        ("Claude-Haiku-5-5", ("claude-haiku-5-5", None)),
        ("Qwen3:8b", ("Qwen3:8b", None)),
        ("us.anthropic.claude-opus-5-6-v1:0:low", ("us.anthropic.claude-opus-5-6-v1:0", "low")),
        ("sonnet-fast", ("sonnet-fast", None)),
    ],
)
def test_model_names(spec, parts):
    refuse_mistyped(spec, "exec")
    assert split_effort(spec) == parts


@pytest.mark.parametrize("spec", ["hiaku", "opsu:low", "opus:hihg", "claude-sonet-5-6", "", "opus 5", "ｈａｉｋｕ"])
def test_slips_are_refused(spec):
    with pytest.raises(Invalid):
        refuse_mistyped(spec, "exec")


def test_spellings_of_one_model():
    assert same_model("claude-opus-5-6[1m]", "eu.anthropic.claude-opus-5-6-20261201-v1:0")
    assert same_model("claude-opus-4-0", "claude-opus-4@20250514")
    assert same_model("anthropic/claude-3.5-haiku", "claude-3-5-haiku-latest")
    assert not same_model("claude-opus-5", "claude-opus-5-6")


def test_the_api_takes_every_key():
    assert {key.replace("-", "_") for key in OVERRIDABLE} <= Options.__optional_keys__
