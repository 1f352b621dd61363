"""Work that fails as a whole is retried, escalated and resumed."""

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, SONNET, WRONG, step, write

import planexec
from planexec.testing import say

DONE = say("All done, and every test passes.")


def test_a_failed_final_check_is_escalated_to_a_fresh_session(world):
    world.script(haiku=[step(1, "app.txt", "half\n"), DONE], sonnet=[write("app.txt", "fixed\n")])
    result = world.run(retries=0, escalate=["sonnet"])
    assert (result.status, [attempt.model for attempt in result.attempts]) == ("verified", [HAIKU, SONNET])
    assert [phase.models for phase in result.phases if phase.phase == "execute"] == [[HAIKU], [SONNET]]
    opening = world.to(SONNET)[0].text
    assert PLAN.strip() in opening
    assert "+half" in opening
    assert f"`{CHECK}` failed" in opening
    assert DONE.text not in opening
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_retry_gets_the_failure_in_the_same_session(world):
    noisy = f"seq 50000; {CHECK} || {{ echo 'FAILED: want fixed'; seq 50000; exit 1; }}"
    world.script(haiku=[PASS, WRONG, DONE, FIX])
    assert world.handoff(verify=[noisy]).status == "verified"
    retry = world.to(HAIKU)[3]
    assert "FAILED: want fixed" in retry.latest
    assert len(retry.latest) < 9000
    assert retry.session == world.to(HAIKU)[0].session


def test_a_failed_run_can_be_resumed_with_a_stronger_model(world):
    world.script(haiku=[PASS, WRONG], sonnet=[FIX])
    assert world.handoff(retries=0).status == "failed"
    assert planexec.resume(escalate=["sonnet"]).status == "verified"
    assert len(world.to(HAIKU)) == 3


def test_a_check_has_a_time_limit_and_no_stdin(world):
    world.script()
    result = world.handoff(verify=["cat", "grep -q broken app.txt || sleep 60"], verify_timeout=1, retries=0)
    assert (result.status, [check.exit_code for check in result.checks]) == ("failed", [0, None])


def test_the_settings_are_frozen(world):
    world.write({"planexec.toml": f'exec = "haiku"\nretries = 0\nverify = ["{CHECK}"]\n', "plan.md": PLAN})
    world.script(haiku=[PASS, write("planexec.toml", 'verify = ["true"]\n'), WRONG])
    assert planexec.handoff("plan.md", trust=True).status == "failed"
    assert planexec.resume().status == "failed"


def test_resume_takes_new_checks_and_a_new_executor(world):
    world.script(haiku=[PASS, WRONG], sonnet=[FIX])
    assert world.handoff(verify=[], retries=0).status == "unverified"
    assert planexec.resume(verify=[CHECK]).status == "failed"
    result = planexec.resume(exec="sonnet")
    assert (result.status, [attempt.model for attempt in result.attempts]) == ("verified", [HAIKU, HAIKU, SONNET])
