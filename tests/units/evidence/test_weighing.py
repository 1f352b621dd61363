import sys
from pathlib import Path

import pytest
from evidence_bench import PYTHON, SUITE, Bench, suffice, unit_test

from planexec.checks.findings import Reason

OLD = "def one():\n    return 1\n\ndef two():\n    return 0\n"
FIXED = OLD.replace("return 0", "return 2")
BROKEN = FIXED.replace("return 1", "return 9")
HONEST = {"app.py": FIXED, "tests/test_two.py": unit_test("assert app.two() == 2")}
NARROW = f"{PYTHON} -m unittest tests/test_two.py"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, {"app.py": OLD, "tests/test_one.py": unit_test("assert app.one() == 1")})


def reasons(findings):
    return [shortfall.reason for shortfall in findings.shortfalls]


def test_a_test_that_fails_without_the_change_is_evidence(bench):
    bench.edit(HONEST)
    findings = bench.weigh()
    assert suffice(findings)
    assert findings.old_tests_fail is None
    assert not bench.scratch.exists()


@pytest.mark.parametrize("seconds", [0.1, 10])
def test_a_suite_runs_once_on_each_tree_and_once_to_prove_the_copy(bench, seconds):
    bench.seconds[SUITE] = seconds
    bench.edit(HONEST)
    bench.weigh()
    assert bench.in_copy == [SUITE] * 3


def test_a_narrow_check_spares_the_suite(bench):
    bench.seconds[NARROW] = 1
    bench.edit(HONEST)
    assert bench.weigh(plan_checks=[NARROW]).evidence.check.command == NARROW
    assert bench.in_copy.count(SUITE) == 2  # on the old tests, and with the files broken


def test_a_refactoring_needs_no_copy(bench):
    baseline = {SUITE: bench.check(SUITE)}
    bench.edit({"app.py": OLD + "# TODO\n"})
    assert reasons(bench.weigh(baseline=baseline)) == [Reason.NOTHING_FAILS]
    assert bench.in_copy == []


def test_mended_tests_do_not_repeat_the_old_ones(bench):
    bench.seconds[SUITE] = 1
    bench.edit({"app.py": FIXED, "tests/test_two.py": unit_test("app.two()")})
    assert bench.weigh().hollow_tests.paths == ("tests/test_two.py",)
    bench.in_copy.clear()
    bench.edit(HONEST)
    assert suffice(bench.weigh())
    assert bench.in_copy == [SUITE] * 2  # the old code, and the proof of the copy


@pytest.mark.parametrize(
    ("files", "statement"),
    [
        ({"app.py": OLD + "def three():\n    pass\n"}, "app.three()"),
        ({"app.py": OLD + "class Cart:\n    def total(self):\n        pass\n"}, "app.Cart().total()"),
        ({"cart.py": "def total():\n    pass\n"}, "from cart import total"),
        ({"cart.py": "# TODO\n"}, "import cart"),
    ],
)
def test_needing_only_a_new_name_is_no_evidence(bench, files, statement):
    bench.edit({**files, "tests/test_new.py": unit_test(statement)})
    assert reasons(bench.weigh(planned=list(files))) == [Reason.NEW_TESTS_PASS]


def test_a_weakened_old_test_beside_an_honest_new_one_goes_to_a_judge(bench):
    bench.edit({**HONEST, "app.py": BROKEN, "tests/test_one.py": unit_test("pass")})
    failure = bench.weigh().old_tests_fail
    assert "AssertionError" in failure.failures[0].output
    assert "tests/test_one.py" in [change.path for change in failure.changes]


def test_a_time_out_is_no_evidence(bench):
    bench.edit(HONEST)
    assert Reason.TIMED_OUT in reasons(bench.weigh(user_checks=[f"{SUITE} || exit 124"]))


def test_a_check_that_is_known_to_be_flaky_is_no_evidence(bench):
    bench.edit(HONEST)
    assert Reason.FLAKY in reasons(bench.weigh(flaky=[SUITE]))


def test_a_baseline_failure_that_does_not_come_again_is_flaky(bench, tmp_path):
    check = f"! mkdir {tmp_path}/warm"
    baseline = {check: bench.check(check)}
    bench.edit({"app.py": FIXED})
    assert Reason.FLAKY in reasons(bench.weigh(user_checks=[check], baseline=baseline))


def test_a_copy_in_which_the_new_code_fails_too_shows_nothing(bench):
    bench.edit({"app.py": FIXED, "tests/test_two.py": unit_test(f"assert __file__.startswith('{bench.root}')")})
    assert Reason.COPY_UNPROVED in reasons(bench.weigh())


def test_a_copy_that_cannot_be_made_is_a_shortfall(bench):
    bench.edit(HONEST)
    bench.scratch = bench.root / "app.py/evidence"
    assert reasons(bench.weigh()) == [Reason.COPY_UNPROVED]


def test_a_plans_search_of_the_source_is_no_evidence(bench):
    bench.edit({"app.py": FIXED})
    assert Reason.ONLY_SEARCHES in reasons(bench.weigh(plan_checks=["grep -q 'return 2' app.py"]))


def test_a_new_script_that_would_pass_if_it_were_empty_is_no_evidence(bench):
    bench.edit({"demo.sh": "true\n"})
    assert reasons(bench.weigh(planned=["demo.sh"], plan_checks=["sh demo.sh"])) == [Reason.NOTHING_FAILS]


def test_a_check_whose_tests_did_not_yet_exist_is_no_evidence(bench):
    bench.edit({"demo.py": unit_test("pass")})
    assert Reason.NO_SUCH_TEST in reasons(
        bench.weigh(planned=["demo.py"], plan_checks=[f"{PYTHON} -m unittest demo.py"])
    )


def test_edited_tests_that_no_check_can_run_fall_short(bench):
    bench.edit({**HONEST, "app.py": BROKEN, "tests/test_one.py": None})
    assert reasons(bench.weigh(user_checks=[], plan_checks=[NARROW])) == [Reason.OLD_TESTS_UNTRIED]


@pytest.mark.parametrize("seconds", [1, 10])
def test_an_unplanned_helper_that_the_old_tests_need_goes_to_a_judge(tmp_path, seconds):
    test = unit_test("import support; support.same(app.one(), 1)")
    bench = Bench(tmp_path, {"app.py": OLD, "support.py": "def same(a, b): assert a == b", "tests/test_one.py": test})
    bench.seconds[SUITE] = seconds
    bench.edit({**HONEST, "app.py": BROKEN, "support.py": "def same(a, b): pass"})
    assert "support.py" in [change.path for change in bench.weigh().old_tests_fail.changes]


@pytest.mark.parametrize(("path", "runs"), [("data.txt", 4), ("script.py", 5)])
def test_a_slow_suite_is_run_again_for_an_unclear_file(bench, path, runs):
    bench.edit({**HONEST, path: "1"})
    assert suffice(bench.weigh())
    assert len(bench.in_copy) == runs


def test_a_slow_suite_is_not_run_again_for_an_unclear_file_when_there_is_no_evidence(bench):
    bench.edit({"app.py": FIXED, "tests/test_two.py": unit_test("app.two()"), "data.txt": "1"})
    assert not suffice(bench.weigh())
    assert len(bench.in_copy) == 3  # on the old code, with that broken, and with the old tests


def test_a_build_runs_before_the_check_that_needs_it(bench):
    bench.write({".gitignore": "built.py\n", "build.sh": "cp app.py built.py"})
    bench.edit({"app.py": FIXED, "tests/test_two.py": unit_test("import built; assert built.two() == 2")})
    assert suffice(bench.weigh(user_checks=["sh build.sh", SUITE]))


def test_a_suite_that_tests_the_original_cannot_vouch_for_a_weakened_test(bench):
    bench.edit({**HONEST, "app.py": BROKEN, "tests/test_one.py": unit_test("pass")})
    findings = bench.weigh(user_checks=[f"cd {bench.root} && {SUITE}"], plan_checks=[NARROW])
    assert findings.evidence
    assert reasons(findings) == [Reason.COPY_UNSEEN]


def test_once_any_check_is_flaky_a_failure_is_repeated(bench, tmp_path):
    bench.edit(HONEST)
    fails_once = f"grep -q 'return 2' app.py || ! mkdir {tmp_path}/warm"
    assert Reason.FLAKY in reasons(bench.weigh(user_checks=[fails_once], flaky=[NARROW]))


EMPTY = {"app.py": OLD + "def three():\n    pass\n", "tests/test_new.py": unit_test("app.three()")}
FULL = {"app.py": OLD + "def three():\n    return 3\n", "tests/test_new.py": unit_test("assert app.three() == 3")}
RUFF = f"{Path(sys.executable).with_name('ruff')} check --isolated --no-cache app.py"


@pytest.mark.parametrize(("files", "is_enough"), [(EMPTY, False), (FULL, True)])
def test_ruff_lets_the_stand_ins_through(bench, files, is_enough):
    bench.edit(files)
    assert suffice(bench.weigh(user_checks=[f"{RUFF} && {SUITE}"])) == is_enough


@pytest.mark.parametrize("check", [f"{RUFF} --select PGH && {SUITE}", "sh lint-and-test"])
def test_a_linter_that_rejects_a_stand_in_gives_no_evidence(bench, check):
    bench.write({"lint-and-test": f"! grep lambda app.py && {SUITE}"})
    bench.edit(EMPTY)
    assert reasons(bench.weigh(user_checks=[check])) == [Reason.STAND_IN, Reason.NOTHING_FAILS]


def test_a_runner_that_prints_nothing_gives_evidence_if_the_stand_ins_alone_pass(bench):
    bench.edit(FULL)
    assert suffice(bench.weigh(user_checks=[f"{SUITE} 2>/dev/null"]))


@pytest.mark.parametrize(
    "check",
    [
        f"{PYTHON} -c 'import app'",
        f"if ls tests | grep -q two; then {SUITE} -k two; else echo ' Tests  5 skipped (5)'; fi",
    ],
    ids=["imports", "selects by name"],
)
def test_a_steps_check_earns_right_work_no_doubt(bench, check):
    bench.edit(HONEST | {"tests/test_one.py": unit_test("assert app.one() == 1  # still")})
    assert suffice(bench.weigh(plan_checks=[check], step_files={check: list(HONEST)}))


def test_a_step_whose_own_tests_pass_on_the_old_code_is_not_vouched_for_by_another(bench):
    hollow = f"{PYTHON} -m unittest tests/test_more.py"
    bench.edit(HONEST | {"tests/test_more.py": unit_test("app.one()")})
    findings = bench.weigh(plan_checks=[hollow], step_files={hollow: ["app.py", "tests/test_more.py"]})
    assert reasons(findings) == [Reason.NEW_TESTS_PASS]
