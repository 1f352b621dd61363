"""A worktree's checks can start, and they test the worktree's code."""

import os
import subprocess
import sys

import pytest
from world import CHECK, FIX, PASS, PLAN, bash, step

import planexec

pytestmark = pytest.mark.slow

SHOP_PLAN = "# Raise the price\n\n## Steps\n### 1. Raise it\n- Modify: `src/shop/__init__.py`\n"


in_both_ways = pytest.mark.parametrize("sandbox", [True, False], ids=["mounted", "redirected"])


@pytest.fixture(params=["in the project", "elsewhere"])
def python(request, world, monkeypatch):
    """The interpreter of an active virtualenv, in which a src layout is installed as editable."""
    world.write({"src/shop/__init__.py": "PRICE = 1\n", ".gitignore": ".venv/\n.env\n"})
    world.commit()
    folder = world.repo / ".venv" if request.param == "in the project" else world.home / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    world.write({"__editable__.shop-1.pth": f"{world.repo}/src\n"}, packages)
    monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    return "python"


@in_both_ways
def test_broken_code_fails_although_the_main_checkout_is_installed(world, python, sandbox):
    world.script(haiku=[PASS, step(1, "src/shop/__init__.py", "not even Python!\n")])
    result = world.handoff(SHOP_PLAN, worktree=True, retries=0, verify=[f"{python} -c 'import shop'"], sandbox=sandbox)
    assert result.status == "failed"
    assert "SyntaxError" in result.checks[0].output


@in_both_ways
def test_right_code_passes_for_the_checks_and_for_the_executor(world, python, sandbox):
    check = f"{python} -c 'import shop; assert shop.PRICE == 2'"
    look = bash(f"echo 'PRICE = 2' > src/shop/__init__.py; {python} -c 'import shop; print(shop.PRICE * 111)'")
    world.script(haiku=[PASS, look, step(1, "app.txt", "fixed\n")])
    result = world.handoff(SHOP_PLAN, worktree=True, retries=0, verify=[check], permissions="bypass", sandbox=sandbox)
    assert result.status == "verified"
    assert "222" in world.api.requests[2].latest


@pytest.mark.parametrize(
    ("in_main", "in_worktree", "status"), [("broken", "fixed", "passed"), ("fixed", "no", "failed")]
)
def test_a_check_that_changes_to_the_main_checkout_tests_the_worktree(world, in_main, in_worktree, status):
    world.write({"app.txt": f"{in_main}\n"})
    check = f"cd {world.repo} && {CHECK}"
    world.script(haiku=[PASS, step(1, "app.txt", f"{in_worktree}\n")])
    result = world.handoff(f"{PLAN}- Check: `{check}`\n", worktree=True, retries=0, verify=[], allow=["Bash"])
    assert result.status == status
    assert [ran.command for ran in result.checks] == [CHECK]


def test_node_modules_needs_no_setup_and_the_users_copy_is_safe(world):
    world.write({".gitignore": "node_modules/\n.env\n", "node_modules/tester/cli.sh": f"#!/bin/sh\n{CHECK}\n"})
    world.commit()
    tester = world.repo / "node_modules/tester/cli.sh"
    tester.chmod(0o755)
    (world.repo / "node_modules/.bin").mkdir()
    (world.repo / "node_modules/.bin/tester").symlink_to("../tester/cli.sh")
    world.script()
    check = "echo '# used' >> node_modules/.bin/tester; node_modules/.bin/tester"
    assert world.handoff(worktree=True, verify=[check]).status == "verified"
    assert "used" not in tester.read_text()


def test_ignored_files_come_along(world):
    world.write({"build/data.csv": "1\n"})
    world.script()
    checks = [CHECK, "test -e .env", "test -e build/data.csv"]
    result = world.handoff(worktree=True, verify=checks)
    assert result.status == "verified"


def test_a_submodule_is_there_for_the_checks(world):
    library = world.home / "library"
    world.write({"check.sh": f"{CHECK}\n"}, library)
    world.git("init", "-q", cwd=library)
    world.git("add", "-A", cwd=library)
    world.git("commit", "-qm", "Library", cwd=library)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor")
    world.commit()
    world.script()
    result = world.handoff(worktree=True, verify=["sh vendor/check.sh"])
    assert result.status == "verified"
    assert world.git("diff", "--name-only", "HEAD", result.branch) == "app.txt\n"


@pytest.mark.parametrize("start", ["run", "handoff"])
def test_a_check_that_cannot_start_pays_no_model_and_says_what_to_set(world, start):
    world.script()
    result = getattr(world, start)(worktree=True, verify=["build/bin/tester"])
    assert result.exit_code == 2
    assert world.api.requests == []
    assert "--setup" in result.error


def test_a_run_whose_check_could_not_start_resumes_with_a_setup(world):
    world.script(haiku=[PASS, FIX])
    assert world.handoff(worktree=True, verify=["build/bin/tester"]).exit_code == 2
    setup = f"mkdir -p build/bin; echo '{CHECK}' > build/bin/tester; chmod +x build/bin/tester"
    result = planexec.resume(setup=setup)
    assert result.status == "verified"
