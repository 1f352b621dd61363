"""The verdict where a copy is not the whole story: ignored files, builds, worktrees and the user's late edits."""

import pytest
from shop import HONEST, PLAN, REWRITES_A_TEST, SUITE, code, doing, hand_off, open_shop, reasons, unit_test, writing
from world import PASS, bash

from planexec import events
from planexec.testing.actors import hand_in, report, workdir
from planexec.workspace import whole_copy

pytestmark = pytest.mark.slow

PLAN_WITHOUT_TESTS = "# Raise the tax\n\n## Steps\n### 1. Make it 2\n- Modify: `shop.py`\n"
ONLY_A_COMMENT = {"shop.py": f"{code()}# TODO\n"}
BUILT_SUITE = f"cd dist && {SUITE.replace('-s tests', '-s ../tests')}"


def open_built_shop(world, dist=None):
    """A shop whose tests import what `make build` puts in an ignored folder."""
    world.write({".gitignore": "dist/\n", "Makefile": "build:\n\tmkdir -p dist && cp shop.py dist/\n"})
    open_shop(world)
    if dist:
        world.write({"dist/shop.py": dist})


def test_a_suite_that_failed_only_for_want_of_a_build_is_no_evidence(world):
    open_built_shop(world)
    world.script(haiku=[PASS, doing(ONLY_A_COMMENT)])
    plan = f"{PLAN_WITHOUT_TESTS}- Check: `make build`\n"
    result = world.handoff(plan, verify=[BUILT_SUITE], allow=["Bash(make *)"])
    assert result.status == "passed"


def test_a_suite_that_the_user_mended_with_an_ignored_file_is_no_evidence(world):
    def after_the_user_has_fetched_data(request):
        world.write({"build/data.txt": "1\n"})
        return doing(ONLY_A_COMMENT)(request)

    world.write({"tests/test_data.py": unit_test("open('build/data.txt').close()")})
    open_shop(world)
    world.script(haiku=[PASS, after_the_user_has_fetched_data])
    result = world.handoff(PLAN_WITHOUT_TESTS, verify=[SUITE])
    assert reasons(result) == ["copy_unproved", "nothing_fails"]


def test_the_plans_build_is_run_in_the_copy_before_the_suite_that_needs_it(world):
    open_built_shop(world)
    world.script(haiku=[PASS, doing(HONEST)])
    result = world.handoff(f"{PLAN}- Check: `make build`\n", verify=[BUILT_SUITE], allow=["Bash(make *)"])
    assert result.status == "verified"
    assert "AssertionError" in result.evidence.output


def test_the_doubt_that_the_user_can_mend_comes_first(world, monkeypatch):
    monkeypatch.setattr(whole_copy, "MOST_OUTPUT_BYTES", 0)
    world.write({"build/data.txt": "1\n", "tests/test_data.py": unit_test("open('build/data.txt').close()")})
    open_shop(world)
    world.script(haiku=[PASS, doing(HONEST)])
    result = world.handoff(f"{PLAN}- Check: `grep -q 2 shop.py`\n", verify=[SUITE], allow=["Bash(grep *)"])
    assert reasons(result) == ["copy_unproved", "only_searches", "nothing_fails"]
    assert "too large to copy: build" in result.doubts[0].message


def test_old_output_that_a_build_replaced_is_no_changed_test(world, sandbox_works):
    open_built_shop(world, dist="# out of date\n")
    world.script(haiku=[PASS, writing(HONEST), bash("make build"), report()])
    result = world.handoff(PLAN, verify=[BUILT_SUITE], retries=0)
    assert result.changed_tests is None
    assert result.status == "passed"


def test_old_output_that_a_build_replaced_is_not_unplanned_work(world, sandbox_works):
    open_built_shop(world, dist=code())
    world.script(haiku=[PASS, writing(HONEST), bash("make build"), report()])
    result = world.handoff(PLAN, verify=["make build", BUILT_SUITE])
    assert result.ignored == ["dist/shop.py"]
    assert result.unplanned == []
    assert result.status == "verified"


def test_a_check_that_names_the_worktree_is_pointed_at_the_copy(world, sandbox_works):
    def planner(request):
        return hand_in(f"{PLAN}- Check: `cd {workdir(request)} && {SUITE}`\n")(request)

    open_shop(world)
    world.script(opus=[planner], haiku=[doing(HONEST)])
    result = world.run(verify=[SUITE], worktree=True)
    assert result.status == "verified"
    assert result.evidence.command.startswith("cd ")


def test_a_rewritten_test_that_the_copy_skips_is_not_taken_to_hold(world):
    needs_data = "import os; os.path.exists('../data.txt') or self.skipTest('no data'); assert shop.price() == 1"
    open_shop(world)
    world.write({"../data.txt": "1\n", "tests/test_price.py": unit_test(needs_data)})
    world.write({"tests/test_other.py": unit_test("pass")})
    world.script(haiku=[PASS, doing(REWRITES_A_TEST)])
    result = world.handoff(PLAN, verify=[SUITE], sandbox=False)
    assert reasons(result) == ["old_tests_untried"]


def test_a_test_that_the_change_stops_skipping_is_evidence(world):
    world.write({"tests/test_tax.py": unit_test("self.skipTest('not yet')")})
    assert hand_off(world, HONEST).status == "verified"


def test_work_that_the_user_breaks_while_it_is_weighed_is_checked_again(world):
    def break_the_suite(event):
        if isinstance(event, events.Weighed):
            world.write({"tests/test_other.py": unit_test("assert False")})

    assert hand_off(world, HONEST, on_event=break_the_suite).status == "failed"


def test_one_harmless_edit_while_the_work_is_weighed_leaves_it_verified(world):
    def take_a_note(event):
        if isinstance(event, events.Weighed):
            world.write({"notes.txt": "Buy milk.\n"})

    assert hand_off(world, HONEST, on_event=take_a_note).status == "verified"


def test_a_tree_that_is_edited_whenever_it_is_weighed_is_only_passed(world):
    notes = []

    def take_more_notes(event):
        if isinstance(event, events.Weighed):
            notes.append("Buy milk.\n")
            world.write({"notes.txt": "".join(notes)})

    assert reasons(hand_off(world, HONEST, on_event=take_more_notes)) == ["edited_meanwhile"]


def test_a_log_that_grows_while_the_copy_is_tried_is_no_edit(world):
    lines = []

    def write_log(event):
        if isinstance(event, events.ToolUsed) and event.tool == "Evidence":
            lines.append("GET /\n")
            world.write({"server.log": "".join(lines)})

    assert hand_off(world, HONEST, on_event=write_log).status == "verified"
