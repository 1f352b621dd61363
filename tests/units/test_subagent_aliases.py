from planexec.policy.subagents import aliases_for

MODELS = ["claude-opus-5-6", "gateway", "claude-opus-4-8"]


def test_the_first_model_of_a_family_gets_its_alias():
    assert aliases_for(MODELS)["claude-opus-5-6"] == "opus"


def test_every_model_of_a_session_gets_an_alias_of_its_own():
    aliases = aliases_for(MODELS)
    assert len(set(aliases.values())) == len(MODELS)
