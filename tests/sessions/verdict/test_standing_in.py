"""A copy stands at the tree's own path where it can be mounted. Elsewhere, it is tested."""

import shutil
import subprocess
import sys

import pytest
from shop import HONEST, PLAN, REWRITES_A_TEST, SUITE, code, doing, open_shop, reasons, unit_test
from world import PASS, bash

import planexec
from planexec.store.journal import Journal
from planexec.testing.actors import ruling
from planexec.workspace import whole_copy
from planexec.workspace.worktree import break_files

pytestmark = pytest.mark.slow
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap can mount")
in_both_places = pytest.mark.parametrize("worktree", [False, True], ids=["in place", "worktree"])
NARROW = SUITE.replace("discover -s tests", "tests/test_tax.py")


@pytest.fixture
def script(world):
    """A check that goes to the user's tree by its full path, and asks git about it."""
    world.write({"check.sh": f"cd {world.repo} && git log -1 >/dev/null && git status >/dev/null && {SUITE}\n"})
    open_shop(world)
    return "sh check.sh"


@on_linux
@in_both_places
def test_a_script_that_names_the_tree_reaches_the_copy(world, sandbox_works, script, worktree):
    world.script(haiku=[PASS, doing(HONEST)])
    assert world.handoff(PLAN, verify=[script], worktree=worktree).status == "verified"
    assert (world.read("shop.py") == code()) is worktree


@on_linux
@in_both_places
def test_a_confined_script_does_too(world, sandbox_works, script, worktree):
    world.script(haiku=[PASS, doing(HONEST)])
    result = world.handoff(f"{PLAN}- Check: `{script}`\n", verify=[], worktree=worktree)
    assert (result.status, result.evidence.confined) == ("verified", True)


@on_linux
@in_both_places
def test_a_weakened_test_behind_such_a_script_is_judged(world, sandbox_works, script, worktree):
    world.script(haiku=[PASS, doing(REWRITES_A_TEST)], opus=[ruling(accept=False)])
    plan = f"{PLAN}- Check: `{NARROW}`\n"
    result = world.handoff(plan, verify=[script], worktree=worktree, review="opus", retries=0)
    assert (result.status, result.changed_tests.accepted) == ("failed", False)


@on_linux
def test_the_executors_commands_see_the_worktree_at_the_users_path(world, sandbox_works):
    open_shop(world)
    world.script(haiku=[PASS, bash(f"sh -c 'cd {world.repo} && touch made && git status --short'"), doing(HONEST)])
    result = world.handoff(PLAN, verify=[SUITE], worktree=True)
    assert "made" in result.changed
    assert world.git("status", "--porcelain") == ""


def test_without_a_mount_such_a_script_vouches_for_nothing(world, script):
    world.script(haiku=[PASS, doing(REWRITES_A_TEST)])
    result = world.handoff(f"{PLAN}- Check: `{NARROW}`\n", verify=[script], sandbox=False, allow=["Bash"])
    assert (result.status, reasons(result)) == ("passed", ["copy_unseen"])


def test_without_a_mount_sound_tests_behind_such_a_script_are_not_blamed(world, script):
    world.script(haiku=[PASS, doing(HONEST)])
    result = world.handoff(PLAN, verify=[script], sandbox=False)
    assert (result.status, reasons(result), len(result.attempts)) == ("passed", ["copy_unseen"], 1)


def test_without_a_mount_a_worktree_stops_before_any_model_is_paid(world, script):
    world.script(haiku=[PASS, doing(HONEST)])
    result = world.handoff(PLAN, verify=[script], sandbox=False, worktree=True)
    assert (result.exit_code, world.api.requests) == (2, [])
    assert "--setup" in result.error
    assert world.git("status", "--porcelain", cwd=Journal(world.latest).setup.project.root) == ""
    assert planexec.resume(evidence=False).status == "passed"


def test_source_that_a_kill_left_broken_is_mended(world, script):
    world.script(haiku=[PASS, doing(HONEST)])
    world.handoff(PLAN, verify=[script], sandbox=False, worktree=True)
    break_files(Journal(world.latest).setup.project.root, ["tests/test_price.py"])
    assert planexec.resume(verify=[SUITE]).status == "verified"


def test_a_check_that_may_lack_what_was_too_large_pays_no_model(world, monkeypatch):
    monkeypatch.setattr(whole_copy, "MOST_OUTPUT_BYTES", 0)
    world.write({"build/data": "1"})
    world.script()
    result = world.handoff(verify=["cat build/data"], worktree=True)
    assert (result.exit_code, world.api.requests) == (2, [])
    assert "the worktree lacks build" in result.error


@in_both_places
@pytest.mark.parametrize(("tax", "status"), [(2, "verified"), (1, "failed")])
def test_a_test_that_skips_without_a_generated_file_runs(world, worktree, tax, status):
    world.write({"build/generated": ""})
    open_shop(world)
    test = unit_test("import os; os.path.exists('build/generated') or self.skipTest(''); assert shop.tax() == 2")
    world.script(haiku=[PASS, doing({"shop.py": f"{code(tax=tax)}# mended\n", "tests/test_tax.py": test})])
    assert world.handoff(PLAN, verify=[SUITE], worktree=worktree, retries=0).status == status


CMAKE_PROJECT = {
    "CMakeLists.txt": "project(shop C)\nadd_executable(check test_shop.c shop.c)\n",
    "shop.c": "int tax(void) { return 1; }\n",
    "test_shop.c": "int tax(void);\nint main(void) { return tax() < 1; }\n",
}
CMAKE_WORK = {
    "rate.h": "#define RATE 2\n",
    "shop.c": '#include "rate.h"\nint tax(void) { return RATE; }\n',
    "test_shop.c": "int tax(void);\nint main(void) { return tax() != 2; }\n",
}


@on_linux
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
@pytest.mark.parametrize(
    ("build", "worktree", "status"),
    [("build", False, "verified"), ("build", True, "verified"), ("../out", False, "passed")],
)
def test_a_configured_build_folder(world, sandbox_works, build, worktree, status):
    world.write(CMAKE_PROJECT)
    world.commit()
    subprocess.run(["cmake", "-B", build], check=True, capture_output=True)
    plan = "# Tax\n\n### 1. Raise it\n- Modify: `shop.c`, `test_shop.c`\n- Create: `rate.h`\n"
    world.script(haiku=[PASS, doing(CMAKE_WORK)])
    result = world.handoff(plan, verify=[f"cmake --build {build} && {build}/check"], worktree=worktree)
    assert result.status == status


@on_linux
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_a_script_does_not_build_the_copy_into_the_users_folder_beside_the_tree(world, sandbox_works):
    world.write({**CMAKE_PROJECT, "check.sh": "out=../out; cmake --build $out && $out/check\n"})
    world.commit()
    subprocess.run(["cmake", "-B", "../out"], check=True, capture_output=True)
    plan = "# Tax\n\n### 1. Raise it\n- Modify: `shop.c`, `test_shop.c`\n- Create: `rate.h`\n"
    world.script(haiku=[PASS, doing(CMAKE_WORK)])
    assert world.handoff(plan, verify=["sh check.sh"]).status == "passed"

    world.write({"rate.h": "#define RATE 3\n"})  # only the new test minds, so this shows which test was built last
    assert subprocess.run(["sh", "check.sh"], capture_output=True).returncode == 1
