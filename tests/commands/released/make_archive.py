"""Has release 0.1 store one run of each kind, and packs them as `0.1.tar.xz`.

Usage, where OLD is a checkout of that release (0436d5f) after `uv sync`:

    PYTHONPATH=OLD/tests OLD/.venv/bin/python -B tests/commands/released/make_archive.py

Each scenario has `repo/`, `state/`, and in `shown.json` what `show --json --diff` printed. The paths of the two
folders are replaced by @REPO@ and @STATE@. Claude Code's own sessions are left out.
"""

import os
import shutil
import signal
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

from world import CHECK, PASS, PLAN, World, bash, wait_for, write  # the old release's

import planexec
from planexec.project import Project
from planexec.testing import Failure, ScriptedApi, Stall, say

ARCHIVE = Path(__file__).with_name("0.1.tar.xz")
RUN = ("run", "Fix the app", "--yes", "--exec", "haiku", "--verify", CHECK, "--permissions", "bypass")
HALF_THE_WORK = bash("echo half > app.txt; echo new > new.txt; rm notes.txt")
REST_OF_THE_WORK = bash("echo fixed > app.txt")


def verified(world):
    world.script(haiku=[HALF_THE_WORK, REST_OF_THE_WORK])
    world.cli(*RUN, "--verify", "echo checked > report.txt")


def undone(world):
    verified(world)
    world.cli("undo")


def undone_by_force(world):
    verified(world)
    world.write({"app.txt": "edited after the run\n"})
    world.cli("undo", "--force")


def failed_after_escalations(world):
    world.script(haiku=[HALF_THE_WORK], sonnet=[write("app.txt", "wrong\n")])
    world.cli(*RUN, "--retries", "1", "--escalate", "sonnet,opus")


def stop_half_way(world, number):
    world.script(haiku=[HALF_THE_WORK, Stall()])
    process = world.spawn(*RUN)
    wait_for(lambda: any(exchange.bill is None for exchange in world.api.exchanges))  # the stall has begun
    process.send_signal(number)
    process.communicate()


def interrupted(world):
    stop_half_way(world, signal.SIGINT)


def killed(world):
    stop_half_way(world, signal.SIGKILL)
    killed_at = world.latest.journal.stat().st_mtime
    wait_for(lambda: world.latest.last_active.exists() and world.latest.last_active.stat().st_mtime > killed_at)


def unverified(world):
    world.write({"plan.md": PLAN})
    world.script(haiku=[PASS, HALF_THE_WORK, REST_OF_THE_WORK])
    world.cli("handoff", "plan.md", "--exec", "haiku", "--permissions", "bypass")


def planned(world):
    world.script()
    world.cli("plan", "Fix the app", "--exec", "haiku", "--verify", CHECK)


def edited_between_resumes(world):
    world.script(haiku=[HALF_THE_WORK, Failure(401)])
    world.cli(*RUN)
    world.write({"mine.txt": "written while it was stopped\n", "app.txt": "half\nmine\n"})
    world.script(haiku=[bash("sed -i s/half/nearly/ app.txt"), Failure(401)])
    planexec.resume()


def in_a_worktree(world):
    world.script(haiku=[HALF_THE_WORK])
    world.cli(*RUN, "--worktree", "--retries", "0")


SCENARIOS = (
    verified,
    undone,
    undone_by_force,
    failed_after_escalations,
    interrupted,
    killed,
    unverified,
    planned,
    edited_between_resumes,
    in_a_worktree,
)


def store(scenario, target):
    with tempfile.TemporaryDirectory() as scratch, ScriptedApi(lambda _: say("Done.")) as api:
        folder = Path(scratch).resolve()
        home = folder / "home"
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n[init]\ntemplateDir =\n")
        with mock.patch.dict(os.environ, api.environment(home), clear=True):
            world = World(api, folder)
            world.write({"notes.txt": "untracked\n"})
            with chdir(world.repo):
                scenario(world)
                state = Project(world.repo).state
                # Copied first, since showing the diff of a killed run writes to it.
                shutil.copytree(world.repo, target / "repo", symlinks=True)
                shutil.copytree(state, target / "state", symlinks=True)
                (target / "shown.json").write_text(world.cli("show", "--json", "--diff").stdout)
        replace_paths(target, {state: "@STATE@", world.repo: "@REPO@", home: "@HOME@"})


def replace_paths(folder, placeholders):
    for file in folder.rglob("*"):
        if not file.is_file():
            continue
        original = content = file.read_bytes()
        for path, placeholder in placeholders.items():
            content = content.replace(bytes(path), placeholder.encode())
        if content != original:
            file.write_bytes(content)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as stored, tarfile.open(ARCHIVE, "w:xz") as archive:
        for each in SCENARIOS:
            place = Path(stored, each.__name__)
            store(each, place)
            archive.add(place, each.__name__, filter=without_owner)
