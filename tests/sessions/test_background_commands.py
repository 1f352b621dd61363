"""What changes between calls, while something that a command started is still running."""

import sys

import pytest
from confining import execute, processes_in
from world import CHECK, FIX, PASS, PLAN, bash, step, wait_for, write

import planexec
from planexec.testing.actors import report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_works")]

LATE_WRITER = "until [ -e go ]; do sleep 0.05; done; echo clobbered > notes.txt; touch done"
IN_BACKGROUND = f"({LATE_WRITER}) >/dev/null 2>&1 &"
AS_DAEMON = f"python3 -c \"import subprocess; subprocess.Popen('{LATE_WRITER}', shell=True, close_fds=True)\""
SERVER = "python3 -c 'import time; time.sleep(600)' >/dev/null 2>&1 &"
LINES = "".join(f"line {number}\n" for number in range(10))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux's sandbox has a process table of its own")


def fix_after_the_late_write(world):
    def reply(request):
        world.write({"go": ""})
        wait_for((world.repo / "done").exists)
        return FIX(request)

    return reply


@pytest.mark.parametrize(
    ("command", "permissions"),
    [(IN_BACKGROUND, "edits"), (IN_BACKGROUND, "bypass"), pytest.param(AS_DAEMON, "edits", marks=on_linux)],
    ids=["confined", "unconfined", "daemon"],
)
def test_what_it_overwrites_is_unclaimed_and_can_be_brought_back(world, command, permissions):
    world.write({"notes.txt": "mine\n"})
    result = execute(world, command, fix_after_the_late_write(world), permissions=permissions)
    assert (result.changed, result.unclaimed) == (["app.txt"], ["done", "go", "notes.txt"])
    assert world.json("undo", "--all")[0] == 0
    assert world.read("notes.txt") == "mine\n"


def test_the_users_edit_to_the_runs_own_file_is_not_claimed_meanwhile(world):
    def after_the_user_has_saved(request):
        world.write({"app.txt": f"fixed\n{LINES}mine\n"})
        return bash("mkdir -p build")

    world.write({"app.txt": f"broken\n{LINES}"})
    world.commit()
    script = [write("app.txt", f"fixed\n{LINES}"), bash(SERVER), after_the_user_has_saved]
    world.script(haiku=[PASS, *script, report(1)])
    assert world.handoff().status == "verified"
    assert world.json("undo", "--no-all")[0] == 0
    assert world.read("app.txt") == f"broken\n{LINES}mine\n"


def test_once_it_has_ended_the_users_edits_are_theirs_again(world):
    def after_the_user_has_saved(request):
        world.write({"notes.txt": "mine\n"})
        return FIX(request)

    stopping = "kill $(cat ~/pid); while kill -0 $(cat ~/pid); do sleep 0.05; done"
    result = execute(world, f"{SERVER} echo $! > ~/pid", stopping, after_the_user_has_saved, permissions="bypass")
    assert (result.changed, result.unclaimed) == (["app.txt"], [])


def test_an_ignored_file_that_it_overwrites_can_be_brought_back(world):
    world.write({".gitignore": ".env\nnotes.txt\n", "notes.txt": "mine\n"})
    assert execute(world, IN_BACKGROUND, fix_after_the_late_write(world)).status == "verified"
    assert world.json("undo", "--all")[0] == 0
    assert world.read("notes.txt") == "mine\n"


def test_an_ignored_file_that_the_user_makes_meanwhile_is_saved(world):
    def after_the_user_has_saved(request):
        world.write({"build/mine.db": "precious\n"})
        return bash("python3 -c 'import os; os.remove(\"build/mine.db\")'")

    execute(world, SERVER, after_the_user_has_saved)
    assert world.read("build/mine.db") == "precious\n"


def test_a_server_that_logs_to_an_ignored_file_leaves_the_run_verified(world):
    world.write({"build/dev.log": "old\n"})
    logging = "(while :; do echo tick >> build/dev.log; sleep 0.02; done) >/dev/null 2>&1 &"
    assert execute(world, logging).status == "verified"


def test_the_users_edit_to_the_plan_is_taken_up_meanwhile(world):
    def after_the_user_has_saved(request):
        world.write({"plan.md": f"{PLAN}\n### 2. More\n- Create: `more.txt`\n"})
        return FIX(request)

    world.write({"plan.md": PLAN})
    world.script(haiku=[PASS, bash(SERVER), after_the_user_has_saved, step(2, "more.txt", "more\n")])
    result = planexec.handoff(world.repo / "plan.md", exec="haiku", verify=[CHECK])
    assert ([done.number for done in result.step_results], result.unclaimed) == ([1, 2], [])


def test_what_the_user_commits_meanwhile_is_theirs(world):
    def after_the_user_has_committed(request):
        world.write({"app.txt": "broken still\n"})
        world.commit()
        return bash("mkdir build")

    fixing = bash("echo fixed > app.txt")
    world.script(haiku=[PASS, bash(SERVER), after_the_user_has_committed, fixing, report(1)])
    result = world.handoff()
    assert (result.status, result.changed, result.unclaimed) == ("verified", ["app.txt"], [])


def test_it_is_unclaimed_after_a_kill_too(world):
    def while_the_model_thinks(request):
        world.write({"go": "", "app.txt": "by the user\n"})
        wait_for((world.repo / "done").exists)
        running.kill()
        return FIX(request)

    world.write({"notes.txt": "mine\n"})
    world.write({"plan.md": PLAN}, world.home)
    world.script(haiku=[PASS, bash(IN_BACKGROUND), while_the_model_thinks])
    with world.spawn("handoff", str(world.home / "plan.md"), "--exec=haiku", "--permissions=bypass") as running:
        running.wait()
    wait_for(lambda: not processes_in(world.repo))
    assert "perhaps by you: app.txt, done, go, notes.txt" in world.json("undo")[1]["error"]
    assert world.json("undo", "--all")[0] == 0
    assert world.read("notes.txt") == "mine\n"
