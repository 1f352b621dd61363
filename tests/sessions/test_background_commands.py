"""What changes between calls, while something that a command started is still running."""

import sys

import pytest
from confining import execute, processes_in
from world import FIX, PASS, PLAN, bash, wait_for, write

from planexec.testing.actors import report

pytestmark = pytest.mark.slow

LATE_WRITER = "until [ -e go ]; do sleep 0.05; done; echo clobbered > notes.txt; touch done"
IN_BACKGROUND = f"({LATE_WRITER}) >/dev/null 2>&1 &"
AS_DAEMON = f"python3 -c \"import subprocess; subprocess.Popen('{LATE_WRITER}', shell=True, close_fds=True)\""
SERVER = "sleep 600 >/dev/null 2>&1 &"
LINES = "".join(f"line {number}\n" for number in range(10))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux's sandbox has a process table of its own")


@pytest.mark.usefixtures("sandbox_works")
@pytest.mark.parametrize(
    ("command", "permissions"),
    [(IN_BACKGROUND, "edits"), (IN_BACKGROUND, "bypass"), pytest.param(AS_DAEMON, "edits", marks=on_linux)],
    ids=["confined", "unconfined", "daemon"],
)
def test_what_it_overwrites_is_unclaimed_and_can_be_brought_back(world, command, permissions):
    def after_it_has_written(request):
        world.write({"go": ""})
        wait_for((world.repo / "done").exists)
        return FIX(request)

    world.write({"notes.txt": "mine\n"})
    result = execute(world, command, after_it_has_written, permissions=permissions)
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
    assert world.handoff(permissions="bypass").status == "verified"
    assert world.json("undo", "--no-all")[0] == 0
    assert world.read("app.txt") == f"broken\n{LINES}mine\n"


def test_once_it_has_ended_the_users_edits_are_theirs_again(world):
    def after_the_user_has_saved(request):
        world.write({"notes.txt": "mine\n"})
        return FIX(request)

    stopping = "kill $(cat ~/pid); while kill -0 $(cat ~/pid); do sleep 0.05; done"
    result = execute(world, f"{SERVER} echo $! > ~/pid", stopping, after_the_user_has_saved, permissions="bypass")
    assert (result.changed, result.unclaimed) == (["app.txt"], [])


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
