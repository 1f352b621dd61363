from planexec.checks.output import concerns, is_unchanged, signature
from planexec.plans.tree import Tree
from planexec.project import Project

OLD = "tests/test_old.py:3: AssertionError\nFAILED tests/test_old.py::test_legacy - assert 1 == 2\n"
NEW = "FAILED tests/test_a.py::test_other - KeyError\n"


def of(output):
    return signature(output.splitlines())


def test_timings_totals_and_mended_failures_are_no_change():
    assert is_unchanged(
        of(OLD + NEW + "2 failed in 0.31s"), of(OLD.replace(":3:", ":9:") + "1 failed, 1 passed in 2.0s")
    )


def test_a_new_or_different_failure_is_a_change():
    assert not is_unchanged(of(OLD), of(OLD + NEW))
    assert not is_unchanged(of(OLD), of(OLD.replace("1 == 2", "3 == 2")))


def test_a_failure_concerns_the_plan_through_its_name_or_its_imports(world):
    world.write(
        {"tests/test_old.py": "from shop import pricing\n", "shop/pricing.py": "import rounding\n", "rounding.py": ""}
    )
    tree = Tree(Project(world.repo))
    assert concerns(of(OLD), "pytest", "", ["shop/pricing.py"], tree)
    assert concerns(of(OLD), "pytest", "Make test_legacy pass", ["shop/tax.py"], tree)
    assert not concerns(of(OLD), "pytest", "", ["shop/tax.py"], tree)
    assert concerns(of(OLD), "pytest", "", ["rounding.py"], tree)
    assert concerns(of(OLD), "pytest", "Fix the failing test", ["shop/tax.py"], tree)
