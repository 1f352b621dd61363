"""What a worktree run commits, and what it leaves alone."""

import stat

import pytest
from world import CHECK, FIX, HAIKU, PASS, PLAN, WRONG, bash, write

import planexec
from planexec.store.journal import Journal
from planexec.testing import call
from planexec.testing.actors import together

pytestmark = pytest.mark.slow

PRUNE_ALL = ("runs", "--prune", "--older-than", "0")


def files_in(world, commit):
    return world.git("show", "--name-only", "--format=", commit).split()


def files_ever_on(world, branch):
    return set(world.git("log", "--name-only", "--format=", f"HEAD..{branch}").split())


def left_out(result):
    [note] = [finding for finding in result.findings if finding.code == "not-committed"]
    return note.message


def test_the_users_changes_are_carried_in_and_committed_apart(world):
    world.write({"lib.txt": "old\n", ".gitignore": ".env\nbuild/\n*.local.json\n"})
    world.commit()
    settings = {"env": {"MARK": "carried"}}
    world.write({"lib.txt": "mine\n", "token.txt": "secret", ".claude/settings.local.json": settings})
    status = world.git("status", "--porcelain")
    world.script()
    checks = [CHECK, "grep mine lib.txt", "test -e build/ready", "test -e .claude/settings.local.json"]
    result = world.run(worktree=True, trust=True, setup="mkdir build && touch build/ready", verify=checks)

    assert result.status == "verified"
    assert result.via == "switch"
    assert world.read("app.txt") == "broken\n"
    assert world.git("status", "--porcelain") == status
    assert files_in(world, result.branch) == ["app.txt"]
    assert files_in(world, f"{result.branch}~") == ["lib.txt"]


def test_the_commit_says_who_planned_and_who_executed(world):
    world.script()
    result = world.run(worktree=True)
    trailers = world.git("log", "-1", "--format=%(trailers)", result.branch)
    assert f"Planexec-Run: {result.run}" in trailers
    assert f"Executed-By: {HAIKU}" in trailers
    assert "Planned-By" in trailers


def test_other_users_cannot_read_worktrees(world):
    world.script()
    world.handoff(worktree=True)
    worktrees = Journal(world.latest).setup.project.root.parent
    assert stat.S_IMODE(worktrees.stat().st_mode) == 0o700


def test_the_branch_is_what_was_verified_lock_file_and_all(world):
    world.write({"tests/test_app.py": "strict\n", "gen.lock": "stale\n"})
    world.commit()
    weaken = write("tests/test_app.py", "pass\n")
    world.script(haiku=[PASS, FIX, weaken], sonnet=[write("tests/test_app.py", "strict\n")])
    check = f"cp app.txt gen.lock; touch report.xml; grep -q strict tests/test_app.py && {CHECK}"
    assert world.handoff(worktree=True, retries=0, verify=[check]).status == "failed"

    result = planexec.resume(escalate=["sonnet"])
    assert result.status == "verified"
    assert world.git("diff", "--name-only", "HEAD", result.branch).split() == ["app.txt", "gen.lock"]
    assert world.git("show", f"{result.branch}:gen.lock") == "fixed\n"


def test_hooks_and_a_locked_signing_key_do_not_keep_the_work_off_the_branch(world):
    world.write({"lib.txt": "mine\n"})
    world.git("add", "lib.txt")
    for hook in ("pre-commit", "prepare-commit-msg", "commit-msg", "post-checkout", "reference-transaction"):
        world.write({f".git/hooks/{hook}": "#!/bin/sh\nexit 1\n"})
        (world.repo / ".git/hooks" / hook).chmod(0o755)
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", "false")
    world.script()
    result = world.handoff(worktree=True)
    assert result.status == "verified"
    assert files_in(world, result.branch) == ["app.txt"]


@pytest.mark.parametrize("make", [write("build/new.txt", "new\n"), bash("mkdir build; echo new > build/new.txt")])
def test_an_ignored_file_that_the_plan_lists_is_committed(world, make):
    world.script(haiku=[PASS, make, FIX])
    result = world.handoff(f"{PLAN}- Create: `build/new.txt`\n", worktree=True, permissions="bypass")
    assert result.status == "verified"
    assert files_in(world, result.branch) == ["app.txt", "build/new.txt"]


def test_an_ignored_file_that_write_made_is_named_and_is_not_pruned(world):
    world.script(haiku=[PASS, write("build/new.py", "new\n"), FIX])
    result = world.handoff(worktree=True, permissions="bypass")
    assert files_in(world, result.branch) == ["app.txt"]
    assert "build/new.py" in left_out(result)

    world.git("merge", "-q", result.branch)
    assert "build/new.py" in world.json(*PRUNE_ALL)[1]["kept"][result.run]
    world.cli("apply")
    assert world.json(*PRUNE_ALL)[1]["removed"] == [result.run]
    assert world.read("build/new.py") == "new\n"


def test_an_untracked_file_that_the_plan_warns_of_is_not_committed(world):
    world.write({"prod.env": "KEY=1\n"})
    world.script()
    result = world.handoff(f"{PLAN}\nDo not touch or commit `prod.env`.\n", worktree=True)
    assert result.status == "verified"
    assert files_ever_on(world, result.branch) == {"app.txt"}


@pytest.mark.parametrize("name", ["prod.env", ".env"], ids=["untracked", "ignored"])
def test_a_users_file_that_the_plan_has_changed_is_named_and_not_committed(world, name):
    world.write({name: "KEY=1\n"})
    world.script(haiku=[PASS, write(name, "KEY=1\nMORE=2\n"), FIX])
    result = world.handoff(f"{PLAN}- Modify: `{name}`\n", worktree=True)
    assert result.status == "verified"
    assert files_ever_on(world, result.branch) == {"app.txt"}
    assert name in left_out(result)
    assert world.read(name) == "KEY=1\n"


@pytest.mark.parametrize("command", ["mv prod.env moved.env", "cp prod.env prod.env.bak"])
def test_an_untracked_file_is_not_committed_under_another_name(world, command):
    world.write({"prod.env": "KEY=1\n"})
    world.script(haiku=[PASS, bash(command), FIX])
    result = world.handoff(worktree=True, permissions="bypass")
    assert files_ever_on(world, result.branch) == {"app.txt"}
    assert command.split()[-1] in left_out(result)


def test_an_executor_that_commits_everything_does_not_publish_an_untracked_file(world):
    world.write({"prod.env": "KEY=1\n"})
    commit = bash("echo new > new.txt; git add -A; git -c user.name=A -c user.email=a@localhost commit -qm All")
    world.script(haiku=[PASS, commit, FIX])
    result = world.handoff(worktree=True, permissions="bypass")
    assert result.status == "verified"
    assert files_ever_on(world, result.branch) == {"app.txt", "new.txt"}


def test_work_that_the_executor_committed_on_a_branch_of_its_own_reaches_the_runs(world):
    commit = "git add -A; git -c user.name=A -c user.email=a@localhost commit -qm Own"
    world.script(haiku=[PASS, bash(f"git switch -qc own; echo new > new.txt; git rm -q .gitignore; {commit}"), FIX])
    result = world.handoff(worktree=True, permissions="bypass")
    assert world.git("ls-tree", "--name-only", result.branch).split() == ["app.txt", "new.txt"]


def test_a_removal_that_is_on_the_branch_already_is_not_said_to_be_missing(world):
    world.write({"old.txt": "old\n"})
    world.commit()
    world.script(haiku=[PASS, bash("rm old.txt"), WRONG])
    assert world.handoff(worktree=True, retries=0, permissions="bypass").status == "failed"
    world.script()
    result = planexec.resume()
    assert result.status == "verified"
    assert "not-committed" not in [finding.code for finding in result.findings]


def test_edit_and_write_cannot_reach_the_main_checkout_even_under_bypass(world):
    (world.home / "link").symlink_to(world.repo)
    original = str(world.repo / "app.txt")
    attempts = together(
        call("Read", file_path=original),
        call("Edit", file_path=original, old_string="broken", new_string="edited"),
        call("Write", file_path=str(world.repo / "new.txt"), content="new"),
        call("Write", file_path=str(world.home / "link/linked.txt"), content="new"),
    )
    world.script(haiku=[PASS, attempts, FIX])
    result = world.handoff(worktree=True, permissions="bypass")
    assert result.status == "verified"
    assert len(result.denials) == 3
    assert world.git("status", "--porcelain") == ""


def test_pruning_spares_unmerged_work(world):
    world.script()
    result = world.handoff(worktree=True)
    assert world.json("runs", "--prune")[1]["removed"] == []
    assert list(world.json(*PRUNE_ALL)[1]["kept"]) == [result.run]

    world.git("merge", "-q", result.branch)
    assert world.json(*PRUNE_ALL)[1]["removed"] == [result.run]
    assert len(world.git("worktree", "list").splitlines()) == 1
    assert len(world.git("branch").splitlines()) == 1
