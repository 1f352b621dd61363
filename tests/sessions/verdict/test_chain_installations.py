"""What a plan's worktree gets when the plans before it installed packages."""

import pytest
from world import bash, is_cold_read, worker

import planexec
from planexec.store.journal import Journal
from planexec.store.runs import Runs

pytestmark = pytest.mark.slow

# Each version has a file of its own, which shows whether two were mixed.
INSTALL = """rm -rf node_modules/left-pad
mkdir -p node_modules/left-pad
echo "{\\"version\\": \\"$1\\"}" > node_modules/left-pad/package.json
echo "$1" > "node_modules/left-pad/only-in-$1.js"
echo "$1" > "$2/package.json"
"""


def hand_off_chain(world, versions):
    """Run `a` and `b`, which install the given versions, and then `c`, which builds on both."""
    world.write({".gitignore": "node_modules/\n", "install.sh": INSTALL, "a/package.json": "1", "b/package.json": "1"})
    world.commit()
    world.write({"node_modules/left-pad/package.json": '{"version": "1"}', "node_modules/left-pad/only-in-1.js": "1"})
    to_install = dict(versions)

    def execute(request):
        name = request.text.partition("This is plan-")[2][0]
        if name in to_install and not is_cold_read(request):
            return bash(f"sh install.sh {to_install.pop(name)} {name}")
        return worker({1: (f"{name}.txt", name)})(request)

    for name, needs in (("a", ""), ("b", ""), ("c", "a, b")):
        plan = f"---\ndepends_on: [{needs}]\n---\n# This is plan-{name}\n\n### 1. Write it\n- Create: `{name}.txt`\n"
        world.write({f"{name}.md": plan}, world.home)
    world.script(haiku=execute)
    return planexec.handoff_all([str(world.home / f"{name}.md") for name in "abc"], exec="haiku", allow=["Bash"])


def installed_files(world, result):
    root = Journal(Runs.near(world.repo).find(result.run)).setup.project.root
    return sorted(file.name for file in (root / "node_modules/left-pad").iterdir())


def test_rival_versions_stop_the_chain_until_setup_installs_one(world):
    stopped = hand_off_chain(world, {"a": 2, "b": 3})[2]
    assert "--setup" in stopped.error
    assert len(installed_files(world, stopped)) == 2

    whole = planexec.resume(setup="sh install.sh 4 a")
    assert whole.exit_code == 0
    assert installed_files(world, whole) == ["only-in-4.js", "package.json"]


def test_an_upgrade_by_one_plan_goes_on_whole(world):
    results = hand_off_chain(world, {"a": 2})
    assert installed_files(world, results[2]) == ["only-in-2.js", "package.json"]
    assert installed_files(world, results.whole) == ["only-in-2.js", "package.json"]
