"""A later SDK may lack a private request, and the API may refuse an earlier one."""

import pytest
from world import OPUS, PLAN

import planexec
from planexec.claude import faults, process
from planexec.config.load import load
from planexec.testing import Failure, call
from planexec.testing.actors import hand_in
from planexec.workflow.doctor import diagnose

pytestmark = pytest.mark.slow

TOO_OLD = Failure(400, "invalid_request_error", "This version is too old. Run 'claude update'.")


def warnings_of(result):
    return " ".join(finding.message for finding in result.findings if finding.code == "unsupported")


def test_without_its_request_a_patient_run_plans_live(world, no_private_requests):
    world.script()
    result = world.run(patient=True)
    assert result.status == "verified"
    assert "does without batches" in warnings_of(result)


def test_without_its_request_a_planner_still_uses_its_skill(world, no_private_requests):
    world.write({".claude/skills/tips/SKILL.md": "---\nname: tips\ndescription: Tips\n---\nBe brief.\n"}, world.home)
    world.script(opus=[call("Skill", skill="tips"), hand_in(PLAN)])
    result = planexec.plan("Fix the app", exec="haiku")
    assert "Be brief." in world.to(OPUS)[1].latest
    assert "skill's subagents" in warnings_of(result)


def test_without_the_sdks_internals_a_run_reads_its_public_messages(world, monkeypatch):
    monkeypatch.setattr(process, "_internals", lambda _client: object())
    world.script()
    assert world.run().status == "verified"


@pytest.mark.parametrize("is_the_probe", [True, False])
def test_a_refusal_of_an_old_client_gives_the_command_that_upgrades_it(world, is_the_probe):
    world.script(opus=lambda _: TOO_OLD)
    if is_the_probe:
        world.api.probe = lambda _: TOO_OLD
    error = world.run().error
    assert faults.upgrade_command() in error
    assert "claude update" not in error


def test_a_tool_that_uv_installed_is_upgraded_by_uv(monkeypatch, tmp_path):
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert faults.upgrade_command() == "uv tool upgrade planexec"


def test_doctor_names_an_untested_version(world, monkeypatch):
    monkeypatch.setattr(process, "TESTED_SDK", "0.1.0")
    findings = diagnose(load(world.repo), trusted=True).findings
    [untested] = [finding for finding in findings if finding.code == "untested"]
    assert process.sdk_version() in untested.message
