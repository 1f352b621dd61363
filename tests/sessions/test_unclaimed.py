"""What changes while a command or a check runs, from the run through to `undo`, `commit` and the page."""

import re
import shutil
from pathlib import Path

import pytest
from shop import HONEST, SUITE, code, doing, open_shop
from shop import PLAN as SHOP_PLAN
from terminal import Terminal
from world import BIN, CHECK, FIX, OPUS, PASS, PLAN, SONNET, WRONG, bash, fixer, step, wait_for, write

import planexec
from planexec.testing import say
from planexec.testing.actors import report, ruling

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def identity(world):
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@localhost")


@pytest.fixture
def with_a_key_file(world):
    world.script(haiku=[PASS, bash("echo hush > service-account.json"), FIX])
    return world.handoff(permissions="bypass")


def test_an_unclaimed_file_is_listed_and_not_published(world, with_a_key_file):
    result = with_a_key_file
    assert (result.status, result.changed, result.unplanned) == ("verified", ["app.txt"], [])
    assert result.unclaimed == ["service-account.json"]
    assert "Unclaimed service-account.json" in world.cli("show").stdout
    world.cli("show", "--html", str(world.home / "run.html"))
    assert "hush" not in (world.home / "run.html").read_text()
    assert "service-account" not in world.cli("show", "--markdown").stdout
    assert "hush" not in world.cli("show", "--diff").stdout
    assert "+hush" in world.cli("show", "--diff", "--all").stdout


def test_without_a_terminal_commit_refuses_and_undo_leaves_it(world, with_a_key_file):
    assert world.cli("commit").returncode == 1
    assert world.json("undo")[1]["unclaimed"] == ["service-account.json"]
    assert world.git("status", "--porcelain") == "?? service-account.json\n"
    assert "Removed: service-account.json" in world.cli("undo", "--all").stdout


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
@pytest.mark.parametrize(
    ("command", "key", "status"),
    [("commit", "y", ""), ("commit", "n", "?? service-account.json\n"), ("undo", "y", "")],
)
def test_at_a_terminal_the_user_is_asked(world, with_a_key_file, command, key, status):
    with Terminal([BIN / "planexec", command]) as terminal:
        terminal.expect("[y]es")
        assert "service-account.json" in terminal.screen
        terminal.press(key)
        terminal.expect("exit=0")
    assert world.git("status", "--porcelain") == status


def test_a_run_that_only_saw_a_pull_has_done_nothing(world):
    pull = "echo fixed > app.txt && git commit -qam Theirs"
    world.script(haiku=[PASS, bash(pull), report()], sonnet=[report()])
    result = world.handoff(permissions="bypass", retries=0, escalate=["sonnet"])
    assert (result.status, result.changed) == ("failed", [])
    assert world.read("app.txt") == "fixed\n"


def test_a_roll_back_leaves_an_unclaimed_file_and_tells_the_next_executor(world):
    world.script(haiku=[PASS, bash("echo mine > notes.txt"), WRONG], sonnet=fixer())
    world.handoff(f"{PLAN}- Check: `{CHECK}`\n", retries=0, escalate=["sonnet"], permissions="bypass")
    assert world.read("notes.txt") == "mine\n"
    assert "were left as they are: notes.txt" in world.to(SONNET)[0].text


def test_a_test_that_a_command_weakened_is_judged(world):
    open_shop(world)
    weaken = bash("sed -i.bak 's/== 1/> 0/' tests/test_price.py && rm tests/*.bak")
    work = doing(HONEST | {"shop.py": code(price=5, tax=2)})
    world.script(haiku=[PASS, weaken, work], opus=[ruling(accept=False)])
    result = world.handoff(SHOP_PLAN, verify=[SUITE], retries=0, permissions="bypass", review="opus")
    assert (result.status, result.unclaimed) == ("failed", ["tests/test_price.py"])
    assert "shop.price() > 0" in world.to(OPUS)[0].text


def test_commit_takes_what_a_fixer_and_a_locker_made_of_the_work(world):
    world.write({"package.json": "1\n", "package-lock.json": "1\n"})
    world.commit()
    fix_and_lock = f"tr A-Z a-z < app.txt > lower && mv lower app.txt && cp package.json package-lock.json && {CHECK}"
    world.script(haiku=[PASS, write("package.json", "2\n"), step(1, "app.txt", "FIXED\n")])
    assert world.handoff(verify=[fix_and_lock]).status == "verified"
    assert world.json("commit")[1]["commit_status"] == "verified"
    assert world.git("show", "HEAD:app.txt", "HEAD:package-lock.json") == "fixed\n2\n"


def test_a_check_runs_again_on_what_a_later_fixer_wrote(world):
    world.script(haiku=[PASS, FIX])
    result = world.handoff(verify=[CHECK, "if grep -q fixed app.txt; then echo spoilt > app.txt; fi"], retries=0)
    assert result.status == "failed"


def test_a_renaming_follow_up_keeps_the_commit_verified(world):
    open_shop(world)
    world.script(haiku=[PASS, doing(HONEST | {"shop.py": f"{code(tax=2)}\nlimit = 1\n"})])
    assert world.handoff(SHOP_PLAN, verify=[SUITE], permissions="bypass").status == "verified"
    world.script(haiku=[bash("sed -i.bak s/limit/LIMIT/ shop.py && rm shop.py.bak"), report()])
    follow_up = planexec.follow("Rename it")
    assert (follow_up.status, follow_up.changed) == ("passed", ["shop.py"])
    assert "Status: **verified**" in world.cli("show", "--markdown").stdout
    assert world.json("commit")[1]["commit_status"] == "verified"


@pytest.mark.parametrize("permissions", ["edits", "bypass"])
def test_a_repository_that_the_run_makes_holds_its_work(world, sandbox_works, permissions):
    plan = "# Start\n\n## Steps\n### 1. Make it\n- Create: `app/main.py`\n"
    making = bash("git init -q app && echo draft > app/main.py")
    world.script(haiku=[PASS, making, bash("echo fixed > app/main.py"), report()])
    result = world.handoff(plan, verify=["grep -q fixed app/main.py"], permissions=permissions, retries=0)
    assert (result.status, result.changed) == ("verified", ["app/main.py"])


@pytest.mark.parametrize(
    "edit", [write("vendor/lib.txt", "fixed\n"), bash("echo fixed > vendor/new && mv vendor/new vendor/lib.txt")]
)
def test_a_planned_edit_in_a_submodule_is_made_unasked(world, sandbox_works, submodule, edit):
    world.script(haiku=[PASS, edit, report()])
    plan = PLAN.replace("app.txt", "vendor/lib.txt")
    result = world.handoff(plan, verify=["grep -q fixed vendor/lib.txt"], retries=0)
    assert (result.status, result.changed) == ("verified", ["vendor/lib.txt"])


def test_a_checks_output_is_capped_and_keeps_both_ends(world):
    world.script()
    flood = "echo failure; head -c 30000000 /dev/zero | tr '\\0' '\\n'; echo last; false"
    [check] = world.handoff(verify=[flood], retries=0).checks
    assert (check.output.split()[0], check.output.split()[-1]) == ("failure", "last")


def test_a_run_whose_only_change_is_unclaimed_is_not_verified(world):
    world.script(haiku=[PASS, bash("echo fixed > app.py"), report()])
    result = world.handoff("# Mend it\n\nMake the check pass.\n", verify=["grep fixed app.py"], permissions="bypass")
    assert (result.status, [doubt.reason for doubt in result.doubts]) == ("passed", ["only_unclaimed"])


def test_a_plan_lists_what_is_in_a_folder_only_if_that_is_new(world):
    world.write({"tests/old.txt": ""})
    world.script(haiku=[PASS, bash("mkdir svc && touch svc/main.py tests/my-key.json"), FIX])
    result = world.handoff(f"{PLAN}- Create: `svc/`\n- Create: `tests/`\n", permissions="bypass")
    assert (result.changed, result.unclaimed) == (["app.txt", "svc/main.py"], ["tests/my-key.json"])


def test_a_secret_that_the_plan_lists_may_be_edited_and_is_undone(world):
    world.write({".env": "KEY=1\n"})
    world.script(haiku=[PASS, write(".env", "KEY=1\nMORE=2\n"), FIX])
    result = world.handoff(f"{PLAN}- Modify: `.env`\n")
    assert (result.denials, result.changed) == ([], [".env", "app.txt"])
    assert world.cli("undo").returncode == 0
    assert world.read(".env") == "KEY=1\n"


MINE = "id,answer\n1,mine\n"


def once_begun(command):
    """Return a check that runs `command` each time but in the baseline."""
    return f"grep -q broken app.txt || {{ {command}; }}; {CHECK}"


def mend_at_the_second_try(world, *then):
    world.write({"results.csv": MINE})
    world.script(haiku=[PASS, WRONG, say("Done."), write("app.txt", "fixed\n"), *then, say("Done.")])


def copies_named_by(result):
    [note] = [finding.message for finding in result.findings if finding.code == "baseline-replaced"]
    return Path(re.search(r"(\S+) has what was there", note)[1])


@pytest.mark.parametrize("damage", ["echo scratch > results.csv", "rm -f results.csv"])
def test_a_copy_is_kept_of_untracked_data_that_the_baseline_replaces(world, damage):
    world.write({"results.csv": MINE})
    world.script()
    result = world.run(verify=[f"{damage}; {CHECK}"])
    assert result.status == "verified"
    assert (copies_named_by(result) / "results.csv").read_text() == MINE


def test_so_is_one_of_every_other_version_that_git_lacks(world):
    world.write({".gitignore": "*.db\n", "edited.txt": "committed\n", "clean.txt": "committed\n"})
    world.commit()
    mine = {name: f"my {name}\n" for name in ("dev.db", "edited.txt", "new.py")}
    world.write(mine)
    world.script()
    result = world.run(verify=[f"echo scratch | tee dev.db edited.txt new.py clean.txt; {CHECK}"])
    assert result.status == "verified"
    assert {path.name: path.read_text() for path in copies_named_by(result).iterdir()} == mine


def test_it_is_kept_though_the_baseline_is_cut_short(world):
    def save_once_it_is_gone(_proposal):
        wait_for(lambda: not (world.repo / "results.csv").exists())
        return planexec.Save()

    world.write({"results.csv": MINE})
    world.script()
    result = world.run(verify=["rm results.csv; sleep 30"], approve=save_once_it_is_gone)
    assert (copies_named_by(result) / "results.csv").read_text() == MINE


def test_what_the_user_does_during_the_baseline_stays_done(world):
    def work(_proposal):
        [plan] = world.repo.glob("plans/*.md")
        plan.write_text(plan.read_text() + "\nKeep it short.\n")
        world.write({"notes.md": "new\n"})
        (world.repo / "results.csv").unlink()
        (world.home / "worked").touch()
        return planexec.Go()

    world.write({"results.csv": MINE, "notes.md": "old\n"})
    world.script()
    check = f"until [ -e {world.home}/worked ]; do sleep 0.05; done; {CHECK}"
    result = world.run(verify=[check], approve=work, plans_dir="plans")
    assert sorted(path.name for path in copies_named_by(result).iterdir()) == ["notes.md", "results.csv"]
    assert world.json("undo", "--all")[0] == 0
    assert (world.read("notes.md"), (world.repo / "results.csv").exists()) == ("new\n", False)


def test_undo_all_goes_back_past_a_check_and_the_executor_that_both_overwrote_a_file(world):
    check = once_begun("cp app.txt results.csv")
    mend_at_the_second_try(world, bash(check))
    assert world.handoff(verify=[check]).exit_code == 0
    assert world.json("undo", "--all")[0] == 0
    assert world.read("results.csv") == MINE


def test_a_file_that_a_check_rotates_twice_is_not_lost(world):
    mend_at_the_second_try(world)
    assert world.handoff(verify=[once_begun("mv results.csv results.old; cp app.txt results.csv")]).exit_code == 0
    assert world.json("undo", "--all")[0] == 0
    assert world.read("results.old") == MINE


def test_a_file_that_the_user_removes_after_it_was_put_back_stays_removed(world):
    world.write({"results.csv": MINE})
    world.script(haiku=[PASS, WRONG, say("Done.")])
    world.handoff(verify=[f"! grep -q wrong app.txt || rm -f results.csv; {CHECK}"], retries=0)
    assert world.read("results.csv") == MINE

    (world.repo / "results.csv").unlink()
    world.script(haiku=[write("app.txt", "fixed\n"), report(1), say("Done.")])
    assert planexec.resume().exit_code == 0
    assert not (world.repo / "results.csv").exists()
