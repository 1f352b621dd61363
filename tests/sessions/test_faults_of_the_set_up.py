"""What no model could mend costs no retry, and the run stops with the remedy."""

import pytest
from world import CHECK, FIX, HAIKU, OPUS, PASS, PLAN, SONNET, WRONG, bash, fixer, step

import planexec
from planexec.testing import Stall
from planexec.testing.actors import report

pytestmark = pytest.mark.slow

WATCHES = f'test -n "$CI" || sleep 60; {CHECK}'
RULES = ".claude/rules/x.md"
NEEDS_A_SECRET = "python3 settings.py"
SETTINGS = """\
import os, sys
if not os.environ.get("DJANGO_SECRET_KEY"):
    sys.exit("ImproperlyConfigured: The SECRET_KEY setting must not be empty.")
sys.exit("fixed" not in open("app.txt").read())
"""


def test_a_baseline_that_times_out_stops_the_run_while_the_planner_is_still_at_work(world):
    world.script(opus=[Stall()])
    stopped = world.run(verify=[WATCHES], verify_timeout=1)
    assert stopped.status == "invalid"
    assert "`CI=1`" in stopped.error

    world.script()
    assert planexec.resume(verify=[f"export CI=1; {WATCHES}"], yes=True).status == "verified"


def test_a_task_may_be_to_mend_the_check_that_hangs(world):
    world.script()
    assert world.handoff(verify=[f"{CHECK} || sleep 60"], verify_timeout=1).status == "invalid"
    assert planexec.resume().exit_code == 0


def test_a_planned_edit_that_is_denied_stops_the_run_with_the_rule_that_allows_it(world):
    world.write({RULES: "broken\n"})
    world.script(haiku=fixer(RULES))
    plan = PLAN.replace("app.txt", RULES)
    stopped = world.handoff(plan, verify=[f"grep -q fixed {RULES}"], escalate=["sonnet"], allow=["Edit(**)"])

    assert stopped.status == "invalid"
    assert f"--allow 'Edit({RULES})'" in stopped.error
    assert world.models == [HAIKU, HAIKU]
    assert planexec.resume(allow=[f"Edit({RULES})"]).status == "verified"


def test_a_rule_that_names_the_folder_allows_the_edit(world):
    world.script(haiku=[PASS, step(1, RULES, "new\n"), FIX])
    result = world.handoff(allow=["Edit(.claude/rules/**)"])
    assert RULES in result.changed
    assert result.denials == []


def test_an_unplanned_edit_that_is_denied_stops_nothing(world):
    world.script(haiku=[PASS, step(1, RULES, "new\n"), FIX])
    result = world.handoff()
    assert result.status == "verified"
    assert result.denials == [f"Write({RULES})"]


@pytest.fixture
def django(world, monkeypatch, sandbox_works):
    monkeypatch.setenv("DJANGO_SECRET_KEY", "not-a-real-key-0123")
    world.write({"settings.py": SETTINGS})
    world.commit()
    world.script()
    return f"{PLAN}- Check: `{NEEDS_A_SECRET}`\n"


def test_a_check_that_needs_a_withheld_variable_names_pass_env(world, django):
    stopped = world.handoff(django, escalate=["sonnet"])
    assert stopped.status == "invalid"
    assert 'pass-env = ["DJANGO_SECRET_KEY"]' in stopped.error
    assert len(stopped.attempts) == 1
    assert SONNET not in world.models

    resumed = planexec.resume(pass_env=["DJANGO_SECRET_KEY"])
    assert resumed.status == "verified"
    assert len(resumed.attempts) == 1


def test_the_users_own_check_that_needs_the_models_key_stops_the_run_before_any_work(world):
    world.script()
    stopped = world.handoff(verify=['test -n "$ANTHROPIC_API_KEY" || { echo "Set ANTHROPIC_API_KEY."; exit 1; }'])
    assert "--pass-env ANTHROPIC_API_KEY" in stopped.error
    assert stopped.attempts == []


def test_a_failure_that_speaks_of_some_other_key_gets_its_retry(world):
    world.script(haiku=[PASS, WRONG, FIX])
    assert world.handoff(verify=[f"{CHECK} || {{ echo 'bad API_KEY here'; exit 1; }}"]).status == "verified"


def test_a_step_that_the_sandbox_blocks_is_not_put_to_the_planner(world, sandbox_works):
    (world.home / "out").mkdir()
    world.script(haiku=[bash("touch ~/out/a"), report(1, "blocked", "Cannot write there."), FIX])
    stopped = world.run()
    assert "--writable '~/out'" in stopped.error

    assert planexec.resume(writable=["~/out"]).status == "verified"
    assert world.models.count(OPUS) == 1
