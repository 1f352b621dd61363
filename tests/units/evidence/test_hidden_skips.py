"""Old tests that skip themselves, without a word, where the ignored data is missing."""

import shutil

import pytest
from evidence_bench import Bench, suffice

from planexec.checks.findings import Reason
from planexec.workspace import whole_copy

CHECK = "sh tests/all.sh"
FILES = {
    ".gitignore": "data/\nbuild/\n.cache/\n",
    "data/price": "1\n",
    "app.sh": "one=1; two=0\n",
    "tests/all.sh": "set -e; . ./app.sh; for test in tests/test_*.sh; do . ./$test; done\n",
    "tests/test_one.sh": "if [ -e data/price ]; then [ $one = $(cat data/price) ]; fi\n",
}
HONEST = {"app.sh": "one=1; two=2\n", "tests/test_two.sh": "[ $two = 2 ]\n"}
BROKEN = HONEST | {"app.sh": "one=9; two=2\n"}
EXTENDED = {"tests/test_one.sh": FILES["tests/test_one.sh"] + "[ $two = 2 ]\n"}

GO_CODE = "package shop\nfunc One() int { return %d }\nfunc Two() int { return %d }\n"
GO_TESTS = """package shop
import ("os"; "testing")
func TestOne(t *testing.T) {
    if _, err := os.Stat("data/price"); err != nil { t.Skip("no data") }
    if One() != %d { t.Fatal(One()) }
}
func TestTwo(t *testing.T) { if Two() < %d { t.Fatal(Two()) } }
"""


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, FILES)


def weigh(bench, check=CHECK):
    return bench.weigh(planned=["app.sh"], user_checks=[check])


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_a_rewritten_go_test_goes_to_a_judge(tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(tmp_path / "cache"))
    files = {"go.mod": "module shop\n", "shop.go": GO_CODE % (1, 0), "shop_test.go": GO_TESTS % (1, 0)}
    bench = Bench(tmp_path, {".gitignore": "data/\n", "data/price": "1\n", **files})
    bench.edit({"shop.go": GO_CODE % (9, 2), "shop_test.go": GO_TESTS % (9, 2)})
    findings = bench.weigh(planned=["shop.go"], user_checks=["go test -vet=off ./..."])
    assert "FAIL: TestOne" in findings.old_tests_fail.failures[0].output


def test_a_rewritten_test_goes_to_a_judge(bench):
    bench.edit(BROKEN | {"tests/test_one.sh": "true\n"})
    assert weigh(bench).old_tests_fail is not None


def test_a_new_file_that_silences_the_test_goes_to_a_judge(bench):
    bench.edit(BROKEN | {"tests/test_a.sh": "one=1\n"})
    assert weigh(bench).old_tests_fail is not None


def test_an_edited_file_of_unclear_side_goes_to_a_judge(tmp_path):
    test = "if [ -e data/price ]; then [ $one = $(cat one.out) ]; fi\n"
    bench = Bench(tmp_path, FILES | {"tests/test_one.sh": test, "one.out": "1\n"})
    bench.edit(BROKEN | {"one.out": "9\n"})
    assert "one.out" in [change.path for change in weigh(bench).old_tests_fail.changes]


def test_right_work_needs_no_judge(bench):
    bench.edit(HONEST | EXTENDED)
    findings = weigh(bench)
    assert suffice(findings)
    assert findings.old_tests_fail is None


def test_data_that_is_too_large_to_copy_is_named_in_a_doubt(bench, monkeypatch):
    monkeypatch.setattr(whole_copy, "MOST_OUTPUT_BYTES", 0)
    bench.edit(BROKEN | {"tests/test_one.sh": FILES["tests/test_one.sh"].replace("$one", "1")})
    [shortfall] = weigh(bench).shortfalls
    assert shortfall.reason == Reason.OLD_TESTS_UNTRIED
    assert "too large to copy: data" in str(shortfall)


def test_a_new_test_that_needs_the_data_fails_on_the_old_code(bench):
    bench.edit(HONEST | {"tests/test_two.sh": "if [ -e data/price ]; then [ $two = 2 ]; fi\n"})
    assert suffice(weigh(bench))


def test_the_same_work_is_not_tried_twice(bench):
    bench.edit(HONEST | EXTENDED)
    weigh(bench)
    bench.in_copy.clear()
    weigh(bench)
    assert bench.in_copy == []
