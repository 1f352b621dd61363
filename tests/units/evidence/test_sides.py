import json
import tomllib

import pytest
from evidence_bench import Bench

from planexec.checks.stand_ins import add_stubs

RUST = "pub fn one() -> i32 { %d }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert!(%s) }\n}\n"


def sides_of(folder, before, after, planned, **checks):
    bench = Bench(folder, {"README.md": "", **before})
    bench.edit(after)
    return bench, bench.sides(planned, **checks)


@pytest.mark.parametrize("path", ["tests/a.py", "a_test.go", "golden/help.txt", "conftest.py", "Makefile", "go.py"])
def test_what_judges_the_code_is_no_code_even_if_the_plan_names_it(path, tmp_path):
    _, sides = sides_of(tmp_path, {path: "1"}, {path: "2"}, [path], user_checks=["python go.py"])
    assert list(sides.old_tests) == [path]


@pytest.mark.parametrize("path", ["ref/out.txt", "tools/all.sh", "support.py"])
def test_a_file_that_the_plan_does_not_name_is_unclear(path, tmp_path):
    _, sides = sides_of(tmp_path, {"app.py": "", path: "1"}, {path: "2"}, ["app.py"])
    assert list(sides.old_unclear) == [path]


def test_what_the_planned_code_imports_is_code(tmp_path):
    _, sides = sides_of(tmp_path, {"app.py": "import util\n", "util.py": "1"}, {"util.py": "2"}, ["app.py"])
    assert list(sides.old_code) == ["util.py"]


def test_a_script_is_the_product_if_the_plan_names_no_other_source(tmp_path):
    before = {"Makefile": "test:\n\tsh all.sh\n", "all.sh": "1", "greet.sh": "1"}
    _, sides = sides_of(tmp_path, before, {"all.sh": "2", "greet.sh": "2"}, ["all.sh", "greet.sh"])
    assert list(sides.old_code) == ["greet.sh"]


def test_only_the_runners_part_of_pyproject_goes_back(tmp_path):
    after = "[project]\ndependencies = ['b']\n[tool.pytest]\nstrict = false\n"
    bench, sides = sides_of(
        tmp_path, {"pyproject.toml": "[tool.pytest]\nstrict = true\n"}, {"pyproject.toml": after}, []
    )
    mixture = tomllib.loads(bench.text(sides.old_tests["pyproject.toml"]))
    assert mixture == {"project": {"dependencies": ["b"]}, "tool": {"pytest": {"strict": True}}}


def test_a_new_dependency_stays_in_every_tree(tmp_path):
    after = {"package.json": json.dumps({"dependencies": {"a": "1"}}), "package-lock.json": "{}"}
    _, sides = sides_of(tmp_path, {"package.json": "{}"}, after, [])
    assert sides.old_code | sides.old_tests | sides.old_unclear == {}


def test_a_rust_test_module_is_parted_from_its_code(tmp_path):
    bench, sides = sides_of(tmp_path, {"lib.rs": RUST % (1, "old")}, {"lib.rs": RUST % (2, "new")}, ["lib.rs"])
    assert bench.text(sides.old_code["lib.rs"]) == RUST % (1, "new")
    assert bench.text(sides.old_tests["lib.rs"]) == RUST % (2, "old")


def test_a_deleted_rust_doc_example_is_inseparable(tmp_path):
    before = {"lib.rs": "/// ```\n/// assert!(f());\n/// ```\nfn f() {}\n"}
    _, sides = sides_of(tmp_path, before, {"lib.rs": "fn f() {}\n"}, ["lib.rs"])
    assert sides.inseparable == ["lib.rs"]


def test_a_later_edit_of_the_users_is_in_the_old_code_too(tmp_path):
    middle = "\n" * 8
    bench = Bench(tmp_path, {"app.py": f"a = 1{middle}b = 1\n"})
    bench.edit({"app.py": f"a = 2{middle}b = 1\n"})
    bench.write({"app.py": f"a = 2{middle}b = 3\n"})
    assert bench.text(bench.sides(["app.py"]).old_code["app.py"]) == f"a = 1{middle}b = 3\n"


@pytest.mark.parametrize(
    ("path", "new", "stub"),
    [
        ("a.mjs", "export const f = () => 1;", "export function f() {}"),
        ("a.go", "package a\nfunc (c *C) f(n int) (int, error) {\n}", "{ return *new(int), *new(error) }"),
        ("a.rs", "pub fn f(n: i32) -> i32 { n }", "pub fn f(n: i32) -> i32 { Default::default() }"),
        ("a.h", "char *f(int n);", "char *f(int n);"),
    ],
)
def test_a_new_function_gets_an_empty_stand_in(path, new, stub):
    assert stub in add_stubs(path, "", new, {"f"})
