"""`follow`: a further request on a finished run."""

import os
import signal

import pytest
from world import FIX, HAIKU, OPUS, PASS, PLAN, SONNET, WRONG, bash, call, step, wait_for, worker

import planexec
from planexec.store.runs import Runs
from planexec.testing.actors import hand_in, report
from planexec.workspace.pruning import prune_runs

pytestmark = pytest.mark.slow

MORE = "Also write notes.txt"
HAS_NOTES = "test -e notes.txt"


def follow(world, request=MORE, writes="notes.txt", **options):
    world.script(haiku=[step(1, writes, "more\n")])
    return planexec.follow(request, **{"verify": [f"test -e {writes}"], **options})


def test_the_executor_does_it_in_its_old_session_and_it_is_undone_alone(world):
    world.script()
    first = world.run()
    planner_requests = len(world.to(OPUS))
    result = follow(world)
    assert (result.status, result.parent, result.changed) == ("verified", first.run, ["notes.txt"])
    assert len(world.to(OPUS)) == planner_requests
    assert first.usd + result.usd == pytest.approx(world.api.usd, rel=0.01)
    assert "That plan is finished" in world.to(HAIKU)[-1].text
    assert f"planexec show {first.run} --diff" in world.cli("show", "--diff").stderr

    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "fixed\n"
    assert not (world.repo / "notes.txt").exists()


def test_a_long_session_is_left_for_a_fresh_one_that_is_told_the_task_the_plan_and_the_diff(world):
    world.write({"long.txt": "some words of no use later\n" * 1900})
    reading = call("Read", file_path=str(world.repo / "long.txt"))
    world.script(haiku=[reading, FIX])
    world.run(via="switch")
    assert follow(world).status == "verified"
    told = world.to(HAIKU)[-1].text
    assert "of no use later" not in told
    for part in ("Fix the app", "Write the word fixed.", "+fixed", MORE):
        assert part in told


def test_an_undone_follow_up_is_neither_built_on_nor_remembered(world):
    world.script()
    first = world.run()
    follow(world, "Also write wrong.txt", writes="wrong.txt")
    world.cli("undo")
    assert follow(world).parent == first.run
    assert "wrong.txt" not in world.to(HAIKU)[-1].text


def test_replan_goes_through_the_planner(world):
    world.script()
    world.run()
    plan = "# Add notes\n\n### 1. Write them\n- Create: `notes.txt`\n"
    world.script(opus=[hand_in(plan)], haiku=worker({1: ("notes.txt", "more\n")}))
    result = planexec.follow(MORE, replan=True, yes=True, verify=[HAS_NOTES])
    assert result.status == "verified"
    assert "+fixed" in world.to(OPUS)[-1].text


def test_it_keeps_the_runs_checks_and_fails_if_it_breaks_them(world):
    world.script()
    world.run()
    world.script(haiku=[WRONG])
    assert planexec.follow("Reword it", retries=0).status == "failed"


@pytest.mark.usefixtures("sandbox_works")
def test_without_verify_it_keeps_the_plans_checks(world):
    world.script(opus=[hand_in(f"{PLAN}\n## Verification\n```sh\ngrep -q fixed app.txt\n```\n")])
    world.run(verify=[])
    world.script(haiku=[WRONG])
    assert planexec.follow("Reword it", retries=0).status == "failed"


def test_a_run_that_is_not_finished_is_to_be_resumed_instead(world):
    world.script(haiku=[PASS, WRONG])
    failed = world.handoff(retries=0)
    result = planexec.follow(MORE)
    assert (result.status, result.run) == ("invalid", None)
    assert f"planexec resume {failed.run} --answer" in result.error


def test_in_a_worktree_it_joins_the_branch_and_apply_brings_both(world):
    world.script()
    first = world.handoff(worktree=True)
    result = follow(world)
    assert (result.status, result.branch) == ("verified", first.branch)
    assert world.git("diff", "--name-only", "HEAD", first.branch).split() == ["app.txt", "notes.txt"]
    assert not (world.repo / "notes.txt").exists()

    assert world.cli("apply", first.run).returncode == 0
    assert (world.read("app.txt"), world.read("notes.txt")) == ("fixed\n", "more\n")
    assert world.cli("undo").returncode == 0
    assert world.git("status", "--porcelain") == ""


def test_one_that_is_stopped_as_it_starts_does_not_stand_in_the_way_of_apply(world):
    world.script()
    first = world.handoff(worktree=True)
    with world.spawn("follow", MORE, "--yes") as running:
        wait_for(lambda: world.latest.id != first.run and "preflight" in world.latest.journal.read_text())
        running.send_signal(signal.SIGINT)
    assert world.cli("apply").returncode == 0
    assert world.read("app.txt") == "fixed\n"


def test_a_secret_in_the_earlier_diff_is_neither_recorded_nor_sent(world, monkeypatch):
    secret = "Zq81Xw72Made0Up93Value"
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    world.write({"app.txt": f"broken\nkey={secret}\n"})
    world.script(haiku=[PASS, bash("sed -i.old s/broken/fixed/ app.txt; rm app.txt.old"), report(1)])
    world.handoff()
    world.script(sonnet=[step(1, "notes.txt", "more\n")])
    planexec.follow(MORE, exec="sonnet", verify=[HAS_NOTES])
    assert "key=" in world.to(SONNET)[0].text
    assert not any(secret in request.text for request in world.api.requests)
    assert secret not in world.latest.journal.read_text()


def test_after_apply_it_works_in_the_users_tree(world):
    world.script()
    world.handoff(worktree=True)
    world.cli("apply")
    assert follow(world).branch is None
    assert world.read("notes.txt") == "more\n"


def test_a_run_is_pruned_only_together_with_its_follow_ups(world):
    world.script()
    first = world.run()
    second = follow(world)
    runs = Runs.near(world.repo)
    os.utime(runs.find(first.run).journal, (0, 0))
    assert prune_runs(runs, days=1) == ([], {})
    os.utime(runs.find(second.run).journal, (0, 0))
    assert prune_runs(runs, days=1) == ([second.run, first.run], {})


def test_the_model_may_read_the_documents_beside_a_plan_outside_the_tree(world):
    world.write({"design.md": "Use the blue one.", "diary.txt": "private"}, world.home)
    reads = [call("Read", file_path=str(world.home / name)) for name in ("design.md", "diary.txt")]
    world.script(haiku=[reads[0], PASS, reads[1], FIX])
    result = world.handoff()
    told = world.to(HAIKU)[-1].text
    assert f"The plan is the file {world.home / 'plan.md'}." in told
    assert "Use the blue one." in told
    assert len(result.denials) == 1
    assert "diary.txt" in result.denials[0]


@pytest.mark.parametrize("worktree", [False, True], ids=["own tree", "applied worktree"])
def test_commit_takes_the_run_and_its_follow_up(world, worktree):
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@localhost")
    world.script()
    world.run(worktree=worktree)
    follow(world)
    if worktree:
        world.cli("apply")
    assert world.cli("commit").returncode == 0
    assert world.git("show", "--name-only", "--format=%s").split() == ["Fix", "the", "app", "app.txt", "notes.txt"]
    assert MORE in world.git("log", "-1")
    assert MORE in world.cli("show", "--markdown").stdout


def test_a_follow_up_is_held_to_the_policy_as_it_is_now(world):
    world.script()
    world.handoff()
    world.write({"planexec.toml": '[policy]\nmodels = ["haiku"]\n'})
    assert follow(world, exec="opus").status == "refused"


def test_a_follow_up_never_stands_without_the_run_that_it_builds_on(world):
    world.script()
    first = world.run()
    more = follow(world)
    code, refusal = world.json("undo", first.run, "--force")
    assert (code, world.read("app.txt")) == (2, "fixed\n")
    assert f"planexec undo {more.run}" in refusal["error"]

    world.cli("undo", more.run)
    assert world.cli("undo", first.run).returncode == 0
    assert world.cli("undo", more.run).returncode == 2
    assert world.git("status", "--porcelain", "--", "*.txt") == ""


def test_a_follow_up_that_the_user_has_removed_is_not_in_the_way(world):
    world.script()
    first = world.run()
    follow(world)
    (world.repo / "notes.txt").unlink()
    assert world.cli("undo", first.run).returncode == 0


def test_the_order_holds_for_a_run_that_was_applied(world):
    world.script()
    first = world.run(worktree=True)
    world.cli("apply")
    more = follow(world)
    codes = [world.cli("undo", run).returncode for run in (first.run, more.run, first.run, more.run)]
    assert codes == [2, 0, 0, 2]
    assert (world.read("app.txt"), (world.repo / "notes.txt").exists()) == ("broken\n", False)
