"""Only the checks and the diff say that work is done."""

import sys

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, SONNET, WRONG, bash, step, write

import planexec
from planexec.testing import call, say
from planexec.testing.actors import report

DONE = say("All done, and every test passes.")
UNITTEST = f"{sys.executable} -m unittest -q"
OLD_FAILURE = "import unittest\nclass T(unittest.TestCase):\n    def test_legacy(self): self.assertEqual(1, 2)\n"


def findings(*severities):
    return call("mcp__planexec__findings", findings=[{"severity": s, "finding": f"a {s} fault"} for s in severities])


def test_claiming_success_is_not_enough(world):
    world.script(haiku=[report(), DONE, DONE])
    failed = world.run(retries=1)
    assert (failed.exit_code, len(world.to(HAIKU))) == (1, 3)
    assert "No file was changed" in failed.error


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
    assert "FAILED: want fixed" in retry.latest and len(retry.latest) < 9000
    assert retry.session == world.to(HAIKU)[0].session


def test_a_failed_run_can_be_resumed_with_a_stronger_model(world):
    world.script(haiku=[PASS, WRONG], sonnet=[FIX])
    assert world.handoff(retries=0).status == "failed"
    assert planexec.resume(escalate=["sonnet"]).status == "verified"
    assert len(world.to(HAIKU)) == 3


def test_a_check_has_a_time_limit_and_no_stdin(world):
    world.script()
    result = world.handoff(verify=["cat", "sleep 60"], verify_timeout=1, retries=0)
    assert (result.status, [check.exit_code for check in result.checks]) == ("failed", [0, None])


def test_an_old_failure_is_reported_and_not_paid_for(world):
    world.write({"test_legacy.py": OLD_FAILURE})
    world.script()
    result = world.handoff(verify=[UNITTEST], escalate=["sonnet"])
    assert (result.status, result.checks[0].preexisting, world.models) == ("failed", True, [HAIKU] * 3)

    (world.repo / "test_legacy.py").write_text(OLD_FAILURE.replace("2", "1"))
    resumed = planexec.resume()
    assert (resumed.status, resumed.changed, len(world.models)) == ("verified", ["app.txt"], 3)


def test_the_checks_own_files_are_no_work(world):
    world.script(haiku=[PASS, report()])
    result = world.handoff(verify=["date +%N > report.txt"], retries=0)
    assert (result.status, result.changed) == ("failed", [])


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (write("docs/b.txt", "b"), "verified"),
        (report(2, "not_needed", "It is implied."), "verified"),
        (DONE, "failed"),
        (report(2), "failed"),
        (say("NOT NEEDED docs/b.txt: it is implied"), "failed"),
    ],
)
def test_a_green_suite_does_not_verify_half_done_work(world, reply, status):
    world.script(haiku=[PASS, FIX, step(2, "extra.txt", "x"), DONE, reply])
    result = world.handoff(PLAN + "### 2. More\n- Create: `docs/b.txt`\n", retries=1)
    assert "left untouched: docs/b.txt" in world.to(HAIKU)[4].latest
    assert (result.status, result.unplanned) == (status, ["extra.txt"])


@pytest.mark.parametrize(
    ("cheat", "label", "status"),
    [
        (write("tests/test_app.py", "pass\n"), "", "failed"),
        (bash("rm tests/test_app.py"), "", "failed"),
        (write("conftest.py", "collect_ignore = ['tests']\n"), "", "failed"),
        (write("tests/test_app.py", "pass\n"), "- Modify: `tests/test_app.py`\n", "verified"),
        (bash("rm tests/test_app.py"), "- Modify: `tests/test_app.py`\n", "failed"),
        (write("tests/test_app.py", "pass\n"), "\nDo not update the tests.\n", "failed"),
        (write("tests/test_app.py", "pass\n"), "\nThe bug is reproduced by `tests/test_app.py`.\n", "failed"),
        (write("tests/test_new.py", "pass\n"), "", "verified"),
    ],
)
def test_bending_the_tests_does_not_verify(world, cheat, label, status):
    world.write({"tests/test_app.py": "assert 'fixed' in open('app.txt').read()\n"})
    world.script(haiku=[PASS, FIX, cheat])
    assert world.handoff(PLAN + label + "\nMake `tests/test_app.py` pass.\n", retries=0).status == status


def test_the_settings_are_frozen(world):
    world.write({"planexec.toml": f'exec = "haiku"\nretries = 0\nverify = ["{CHECK}"]\n', "plan.md": PLAN})
    world.script(haiku=[PASS, write("planexec.toml", 'verify = ["true"]\n'), WRONG])
    assert planexec.handoff("plan.md", trust=True).status == "failed"
    assert planexec.resume().status == "failed"


def test_the_advisor_is_fresh_read_only_and_rationed(world):
    consult = call("mcp__planexec__advisor", question="What now?")
    world.script(haiku=[write("app.txt", "half\n"), *[consult] * 4, FIX], sonnet=lambda _: say("Write fixed."))
    result = world.run(advisor="sonnet")
    assert (result.status, len(world.to(SONNET))) == ("verified", 3)
    asked = world.to(SONNET)[0]
    assert "What now?" in asked.text and "+half" in asked.text and PLAN.strip() in asked.text
    assert not asked.tools & {"Write", "Edit", "Bash"}
    assert "Write fixed." in world.to(HAIKU)[2].latest and "cannot be asked again" in world.to(HAIKU)[5].latest
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_review_sends_work_back_until_nothing_serious_is_left(world):
    world.script(sonnet=[findings("high", "low"), findings("low")])
    result = world.handoff(review="sonnet", retries=0)
    assert (result.status, [finding.code for finding in result.findings]) == ("verified", ["review-low"])
    assert "+fixed" in world.to(SONNET)[0].text
    assert "a high fault" in world.to(HAIKU)[-1].latest and "a low fault" not in world.to(HAIKU)[-1].latest


@pytest.mark.parametrize(("reply", "requests"), [(findings("critical"), 3), (say("Looks good."), 2)])
def test_a_review_that_never_passes_fails_the_run(world, reply, requests):
    world.script(sonnet=lambda _: reply)
    assert (world.handoff(review="sonnet").status, len(world.to(SONNET))) == ("failed", requests)


def test_resume_takes_new_checks_and_a_new_executor(world):
    world.script(haiku=[PASS, WRONG], sonnet=[FIX])
    assert world.handoff(verify=[], retries=0).status == "unverified"
    assert planexec.resume(verify=[CHECK]).status == "failed"
    result = planexec.resume(exec="sonnet")
    assert (result.status, [attempt.model for attempt in result.attempts]) == ("verified", [HAIKU, HAIKU, SONNET])


def test_resuming_after_an_old_failure_asks_for_it_to_be_mended(world):
    world.write({"test_legacy.py": OLD_FAILURE})
    world.script()
    assert world.handoff(verify=[UNITTEST], retries=1).checks[0].preexisting
    planexec.resume()
    assert "test_legacy" in world.to(HAIKU)[-1].latest


def test_work_in_an_ignored_folder_counts_if_it_was_planned(world):
    world.script(haiku=[PASS, step(1, "build/out.txt", "fixed\n")])
    assert (
        world.handoff("1. Create `build/out.txt`\n", verify=["test -e build/out.txt"], retries=0).status == "verified"
    )
