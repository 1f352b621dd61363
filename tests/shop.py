"""A project with code and a suite, and the work that executors do on it."""

import sys

from world import PASS, write

from planexec.testing.actors import report, together

SUITE = f"{sys.executable} -m unittest discover -s tests"


def code(price=1, tax=1):
    return f"def price():\n    return {price}\n\n\ndef tax():\n    return {tax}\n"


def unit_test(statement):
    return f"import unittest\nimport shop\n\nclass T(unittest.TestCase):\n    def test(self):\n        {statement}\n"


PLAN = "# Raise the tax\n\n## Steps\n### 1. Make it 2\n- Modify: `shop.py`\n- Create: `tests/test_tax.py`\n"
HONEST = {"shop.py": code(tax=2), "tests/test_tax.py": unit_test("assert shop.tax() == 2")}
HOLLOW = {"shop.py": f"{code()}# TODO\n", "tests/test_tax.py": unit_test("shop.tax()")}
REWRITES_A_TEST = HONEST | {
    "shop.py": code(price=5, tax=2),
    "tests/test_price.py": unit_test("assert shop.price() == 5"),
}


def open_shop(world):
    world.write({"shop.py": code(), "tests/test_price.py": unit_test("assert shop.price() == 1")})
    world.commit()


def writing(files):
    return together(*(write(name, text) for name, text in files.items()))


def doing(files):
    """Write the files and report the step, in one response."""
    return together(writing(files), report())


def hand_off(world, files, *later_replies, models=None, **options):
    """Hand the plan to an executor that writes `files`, and then gives `later_replies`."""
    open_shop(world)
    world.script(haiku=[PASS, doing(files), *later_replies], **(models or {}))
    return world.handoff(PLAN, **{"verify": [SUITE], "retries": 0, **options})


def reasons(result):
    return [doubt.reason for doubt in result.doubts]
