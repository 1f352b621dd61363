"""A plan's check that names a file which the run made."""

import pytest
from evidence_bench import PYTHON, Bench, suffice

OLD = "def two():\n    return 0\n"
CHECKER = "import json, sys\nfor price in json.load(open(sys.argv[1])):\n    assert price > 0\n"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, {"app.py": OLD, "parse.py": CHECKER, "count.py": f"{CHECKER}assert price\n"})


def is_verified(bench, files, check):
    bench.edit(files)
    return suffice(bench.weigh(planned=list(files), user_checks=[], plan_checks=[check]))


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"tool.sh": "echo 42\n"}, "sh tool.sh | grep -q 42"),
        ({"my-tool.py": "print(42)\n"}, f"{PYTHON} my-tool.py | grep -q 42"),
        ({"data.json": "[1]"}, f"{PYTHON} count.py data.json"),
        ({"app.py": OLD.replace("0", "2"), "tool.py": "import app\nassert app.two() == 2\n"}, f"{PYTHON} tool.py"),
    ],
)
def test_a_check_that_asks_for_some_behaviour_is_evidence(bench, files, check):
    assert is_verified(bench, files, check)


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"tool.py": "# TODO\n"}, f"{PYTHON} tool.py"),
        ({"data.json": "[ ]"}, f"{PYTHON} parse.py data.json"),
        ({"data.xml": "<a/>"}, f"{PYTHON} -c 'import sys, xml.dom.minidom as m; m.parse(sys.argv[1])' data.xml"),
        ({"app.py": f"{OLD}# TODO\n", "demo.py": "print('OK')\n"}, f"{PYTHON} demo.py | grep -q OK"),
        ({"app.py": f"{OLD}def six():\n    pass\n", "demo.py": "from app import six\n"}, f"{PYTHON} demo.py"),
    ],
)
def test_a_check_that_hollow_work_passes_is_no_evidence(bench, files, check):
    assert not is_verified(bench, files, check)
