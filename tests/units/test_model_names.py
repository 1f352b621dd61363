import pytest

from planexec.errors import Invalid
from planexec.names import nearest_effort, refuse_mistyped, same_model, split_effort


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
def test_a_good_name_is_accepted_and_split_from_its_effort(spec, parts):
    refuse_mistyped(spec, "exec")
    assert split_effort(spec) == parts


@pytest.mark.parametrize("spec", ["hiaku", "opsu:low", "opus:hihg", "claude-sonet-5-6", "", "opus 5", "ｈａｉｋｕ"])
def test_typos_are_refused(spec):
    with pytest.raises(Invalid):
        refuse_mistyped(spec, "exec")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("claude-opus-5-6[1m]", "eu.anthropic.claude-opus-5-6-20261201-v1:0"),
        ("claude-opus-4-0", "claude-opus-4@20250514"),
        ("anthropic/claude-3.5-haiku", "claude-3-5-haiku-latest"),
    ],
)
def test_two_spellings_are_one_model(one, other):
    assert same_model(one, other)


@pytest.mark.parametrize(
    ("wanted", "supported", "applied"),
    [("max", ["high", "max"], "max"), ("xhigh", ["low", "high", "max"], "high"), ("low", [], None)],
)
def test_an_effort_is_lowered_to_one_that_the_model_has(wanted, supported, applied):
    assert nearest_effort(wanted, supported) == applied


def test_two_versions_are_two_models():
    assert not same_model("claude-opus-5", "claude-opus-5-6")
