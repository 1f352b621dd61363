"""Which checks run, what makes one pass, and how seldom each is run."""

import pytest
from shop import HONEST, SUITE, hand_off, reasons
from world import CHECK, FIX, PASS, PLAN, WRONG, wait_for

from planexec import Go, events
from planexec.testing.actors import hand_in, report


def with_verification(*commands):
    return f"{PLAN}\n## Verification\n```sh\n" + "\n".join(commands) + "\n```\n"


def logging_runs(world, check):
    """Return the check, made to note each of its runs in the user's own tree, and a function that counts them."""
    log = world.home / "runs"
    log.touch()
    return f"if test -e .git/planexec-id; then echo >> {log}; fi; {check}", lambda: len(log.read_text())


def test_the_plans_checks_count_beside_the_users(world):
    world.write({"lint.sh": "! grep -q fixed app.txt\n"})
    world.script()
    result = world.handoff(with_verification("sh lint.sh"), allow=["Bash(sh *)"], retries=0)
    assert result.status == "failed"
    assert [check.command for check in result.checks] == [CHECK, "sh lint.sh"]


def test_a_plans_check_that_cannot_run_is_named_and_holds_nothing_back(world):
    world.script()
    result = world.handoff(with_verification("busted spec"), allow=["Bash(busted *)"], retries=0)
    assert result.status == "verified"
    assert "busted spec: could not run: busted is not on PATH" in world.cli("show").stdout


@pytest.mark.parametrize("check", [f"{CHECK} | tail", "echo 'no tests ran in 0.01s'"], ids=["piped", "no tests"])
def test_a_hollow_check_does_not_pass(world, check):
    world.script(haiku=[PASS, WRONG])
    result = world.handoff(verify=[check], retries=0)
    assert (result.status, result.checks[0].passed) == ("failed", False)


def test_a_check_that_fails_and_then_passes_on_one_tree_is_no_evidence(world):
    flaky = f"{CHECK} && ! mkdir {world.home}/warm"
    world.script()
    result = world.handoff(verify=[flaky])
    assert (result.status, result.checks[0].flaky) == ("passed", True)
    assert "flaky" in reasons(result)


def test_a_failure_on_an_unchanged_tree_is_repeated_only_to_rule_out_a_flake(world):
    check, count_runs = logging_runs(world, CHECK)
    world.script(haiku=[PASS, WRONG, report(), report(), report(), FIX])
    result = world.handoff(f"{PLAN}- Check: `{check}`\n", verify=[check], retries=9)
    assert (result.status, result.retries) == ("verified", 4)
    assert count_runs() == 4  # the baseline, the wrong work twice, and the right


def test_a_suite_that_passed_is_run_again_after_an_edit_of_the_users(world):
    def edit_meanwhile(request):
        world.write({"needed.txt": "no\n"})
        return report(1, "done")

    world.write({"needed.txt": "yes\n"})
    check = f"{CHECK} && grep -q yes needed.txt"
    world.script(haiku=[PASS, FIX, edit_meanwhile])
    assert world.handoff(f"{PLAN}- Check: `{check}`\n", verify=[check], retries=0).status == "failed"


def test_a_tree_that_is_the_baselines_is_tried_only_to_rule_out_a_flake_and_prove_the_copy(world):
    world.script()
    world.handoff()
    runs = [used.tool for used in world.saw(events.ToolUsed) if used.detail == CHECK]
    assert runs == ["Check", "Evidence", "Evidence"]


def test_a_second_suite_gives_no_cause_to_try_the_first_again(world):
    result = hand_off(world, HONEST, verify=[SUITE, "true"])
    assert result.status == "verified"
    assert [used.detail for used in world.saw(events.ToolUsed) if used.tool == "Check"] == [SUITE, "true"]


def test_the_baseline_runs_while_the_planner_works_and_its_files_are_no_surprise(world):
    planning = world.home / "planning"

    def planner(request):
        planning.touch()
        wait_for((world.repo / "report.txt").exists)
        return hand_in(PLAN)(request)

    check, count_runs = logging_runs(
        world, f"until test -e {planning}; do sleep 0.05; done; date > report.txt; {CHECK}"
    )
    world.script(opus=[planner])
    result = world.run(verify=[check])
    assert (result.status, result.findings, count_runs()) == ("verified", [], 2)


def test_the_baseline_is_taken_again_if_the_user_edits_while_reading(world):
    def edit_and_approve(_proposal):
        world.write({"app.txt": "fixed already\n"})
        return Go()

    def planner(request):
        wait_for(lambda: world.saw(events.Checked))
        return hand_in(PLAN)(request)

    world.script(opus=[planner])
    result = world.run(approve=edit_and_approve)
    assert [checked.check.passed for checked in world.saw(events.Checked) if checked.baseline] == [False, True]
    assert result.status == "passed"
