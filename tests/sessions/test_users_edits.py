"""People keep working while a run executes. Their edits are never taken for the run's."""

import os
import signal

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, WRONG, Person, bash, fixer, wait_for, write

import planexec
from planexec import events
from planexec.testing.actors import report

USERS_TESTS = {"tests/test_app.py": "strict\nstricter\n", "tests/test_new.py": "mine\n"}


def after_saving(world, files, reply):
    """Return a script in which the user saves `files` while the model is thinking of `reply`."""

    def script(request):
        world.write(files)
        return reply(request) if callable(reply) else reply

    return script


def diff(world):
    return world.json("show", "--diff")[1]["diff"]


@pytest.fixture
def committed_test(world):
    world.write({"tests/test_app.py": "strict\n"})
    world.commit()


def test_tests_that_the_user_writes_meanwhile_are_not_the_runs(world, committed_test):
    world.script(
        haiku=[PASS, bash("echo half > app.txt"), after_saving(world, USERS_TESTS, bash("touch app.txt")), FIX]
    )
    result = world.handoff(permissions="bypass")
    assert result.status == "verified"
    assert result.retries == 0
    assert result.changed == ["app.txt"]
    assert "tests/" not in diff(world)
    assert "test_app.py" not in world.to(HAIKU)[-1].text


def test_the_users_tests_survive_a_restart_and_undo(world, committed_test):
    world.script(haiku=[PASS, write("junk.txt", "junk"), after_saving(world, USERS_TESTS, WRONG)], sonnet=fixer())
    plan = f"{PLAN}- Check: `{CHECK}`\n"
    result = world.handoff(plan, retries=0, escalate=["sonnet"])
    assert result.status == "verified"
    assert not (world.repo / "junk.txt").exists()

    assert world.json("undo")[1]["changed"] == ["app.txt"]
    assert {name: world.read(name) for name in USERS_TESTS} == USERS_TESTS


def test_a_save_in_the_executors_own_file_is_kept_by_undo(world):
    world.write({"app.txt": "broken\nend\n"})
    saved = {"app.txt": "fixed\nend\nmine\n"}
    world.script(haiku=[PASS, write("app.txt", "fixed\nend\n"), after_saving(world, saved, report())])
    assert world.handoff().status == "verified"
    assert "mine" not in diff(world)
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "broken\nend\nmine\n"


def test_a_save_while_a_permission_prompt_is_open_is_the_users(world):
    def save_and_allow(_call, _reason):
        world.write({"notes.txt": "mine\n"})
        return True

    person = Person(permit=[save_and_allow])
    world.script(haiku=[PASS, bash("sh -c 'echo fixed > app.txt'"), report()])
    result = world.handoff(user=person, sandbox=False)
    assert world.read("notes.txt") == "mine\n"
    assert result.changed == ["app.txt"]


def test_whatever_changes_while_a_check_runs_is_not_the_runs(world):
    world.script(haiku=[PASS, WRONG, bash("echo fixed > app.txt"), report()])
    result = world.handoff(verify=[f"echo saved >> notes.txt; {CHECK}"], permissions="bypass")
    assert result.status == "verified"
    assert result.changed == ["app.txt"]
    notes = world.read("notes.txt")
    assert world.json("undo")[1]["changed"] == ["app.txt"]
    assert world.read("notes.txt") == notes


@pytest.mark.parametrize(
    ("tools", "work"),
    [("Edit|Write", [FIX]), ("Bash", [bash("echo fixed > app.txt"), report()])],
    ids=["edit", "command"],
)
def test_what_the_users_formatter_hook_does_is_part_of_the_runs_edit(world, tools, work):
    formatter = {"type": "command", "command": "sleep 0.3; echo formatted >> app.txt"}
    world.user_settings(hooks={"PostToolUse": [{"matcher": tools, "hooks": [formatter]}]})
    world.script(haiku=[PASS, *work])
    assert world.handoff().status == "verified"
    assert "+formatted" in diff(world)
    assert world.cli("undo").returncode == 0
    assert world.read("app.txt") == "broken\n"


def test_a_command_that_fails_has_still_made_its_changes(world):
    world.script(haiku=[PASS, bash("echo fixed > app.txt; exit 3"), after_saving(world, {"mine.txt": ""}, report())])
    assert world.handoff(permissions="bypass").changed == ["app.txt"]


def test_a_roll_back_lists_and_keeps_what_was_saved_during_a_command(world):
    world.script(haiku=[PASS, write("notes.txt", ""), bash("echo mine > notes.txt"), WRONG], sonnet=fixer())
    world.handoff(f"{PLAN}- Check: `{CHECK}`\n", retries=0, escalate=["sonnet"], permissions="bypass")
    [rollback] = [edit for edit in world.saw(events.Edited) if edit.cause == "rollback"]
    assert "notes.txt" in [change.path for change in rollback.changes]
    assert world.read(f"{rollback.copies}/notes.txt") == "mine\n"
    assert rollback.copies in world.cli("show", COLUMNS="1000").stdout


@pytest.fixture(params=[signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def stopped_in_mid_command(request, world):
    """A run that was stopped while its command was half done. The user has made a file since."""
    world.write({"app.txt": "uncommitted\n", "plan.md": PLAN})
    world.script(haiku=[PASS, bash("echo half > app.txt; touch begun; sleep 60")])
    process = world.spawn("handoff", "plan.md", "--exec", "haiku", "--verify", CHECK, "--permissions", "bypass")
    wait_for((world.repo / "begun").exists)
    began = (world.repo / "begun").stat().st_mtime
    os.kill(process.pid, request.param)
    process.communicate(timeout=30)
    stamp = world.latest.last_active
    wait_for(lambda: stamp.stat().st_mtime >= began)

    def save_later():
        world.write({"notes.txt": "mine\n"})
        return (world.repo / "notes.txt").stat().st_ctime > stamp.stat().st_mtime

    wait_for(save_later)


@pytest.mark.slow
def test_a_command_that_was_cut_short_is_undone(world, stopped_in_mid_command):
    assert world.json("undo", "--all")[1]["changed"] == ["app.txt", "begun"]
    assert world.read("app.txt") == "uncommitted\n"
    assert world.read("notes.txt") == "mine\n"


@pytest.mark.slow
def test_a_command_that_was_cut_short_is_part_of_the_resumed_run(world, stopped_in_mid_command):
    world.script()
    result = planexec.resume()
    assert result.status == "verified"
    assert (result.changed, result.unclaimed) == (["app.txt"], ["begun"])
    assert "-uncommitted" in diff(world)


def test_an_ignored_file_that_the_user_has_just_made_is_protected_from_the_very_next_command(world):
    world.script(
        haiku=[PASS, bash("touch first.txt"), after_saving(world, {"build/mine.db": "data"}, bash("rm -r build")), FIX]
    )
    world.handoff(permissions="bypass")
    assert world.read("build/mine.db") == "data"


@pytest.mark.parametrize("place", ["../plan.md", "build/plan.md"], ids=["outside the tree", "ignored"])
def test_a_command_cannot_take_a_step_out_of_the_plan(world, place):
    world.write({place: f"{PLAN}### 2. Do more\n"})
    shorten = f"python3 -c \"open('{place}', 'r+').truncate({len(PLAN)})\""
    world.script(haiku=[PASS, bash(shorten), FIX])
    stopped = planexec.handoff(place, exec="haiku", permissions="bypass", retries=0)
    assert world.read(place) == PLAN
    assert "Step 2 was not reported" in stopped.error
    assert "Step 2 was not reported" in planexec.resume().error
