import pytest

from planexec.checks.output import ran_no_tests


@pytest.mark.parametrize(
    "output",
    [
        "===== no tests ran in 0.01s =====",
        "\x1b[33m2 skipped\x1b[0m, 1 deselected in 0.01s",
        "Ran 0 tests in 0.000s\n\nOK",
        "Ran 2 tests in 0.000s\n\nOK (skipped=2)",
        "# tests 2\n# pass 0\n# fail 0\n# skipped 2",
        "No tests found, exiting with code 0",
        "Tests:       3 skipped, 3 total",
        "No test files found, exiting with code 0",
        "  0 passing (1ms)",
        "?   \tshop\t[no test files]",
        "ok  \tshop\t0.002s [no tests to run]",
        "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out",
    ],
)
def test_a_run_of_no_tests_is_noticed(output):
    assert ran_no_tests("make test", output)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "1 passed, 2 skipped in 0.01s",
        "Ran 2 tests in 0.000s\n\nOK (skipped=1)",
        "# pass 0\n# fail 1",
        "Tests:       3 skipped, 1 passed, 4 total",
        "  0 passing (1ms)\n  1 failing",
        "?   \tshop/cmd\t[no test files]\nok  \tshop\t(cached)",
        "?   \tshop/cmd\t[no test files]\nFAIL\tshop [build failed]",
        "test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed",
    ],
)
def test_one_test_is_enough(output):
    assert not ran_no_tests("make test", output)


def test_a_command_that_asks_for_no_tests_is_left_alone():
    assert not ran_no_tests("go test -run '^$' ./...", "ok  \tshop\t0.002s [no tests to run]")


def test_the_last_package_does_not_speak_for_those_that_were_cut_off():
    assert not ran_no_tests("cargo test 2>&1 | tail -5", "test result: ok. 0 passed; 0 failed")
