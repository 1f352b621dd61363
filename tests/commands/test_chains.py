"""Plans that build on each other."""

import json
import re
import signal
import time
from pathlib import Path

import pytest
from world import bash, is_cold_read, step, wait_for, worker

import planexec
from planexec import events
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.testing import Failure, Stall
from planexec.testing.actors import usage_limit, workdir

pytestmark = pytest.mark.slow

OPTIONS = {"exec": "haiku", "allow": ["Bash(sh *)"]}
FLAGS = ("--exec", "haiku", "--allow", "Bash(sh *)")


class Plans:
    """Plans that each have one file written, and an executor that does them."""

    def __init__(self, world):
        self.world = world
        self.paths = []
        self.seen = {}
        self.instead = {}
        self._work = {}
        world.write({"has.sh": 'grep -qs "$1" "$2.txt" || exit 1\n'})
        world.commit()
        world.script(haiku=self._execute)

    def add(self, name, needs="", file=None, check=None):
        label = "Modify" if file else "Create"
        file = file or f"{name}.txt"
        check = check or f"sh has.sh by-{name} {Path(file).stem}"
        text = (
            f"---\ndepends_on: [{needs}]\n---\n# This is plan-{name}\n\n## Steps\n### 1. Write it\n"
            f"- {label}: `{file}`\n- Check: `{check}`\n"
        )
        self.world.write({f"{name}.md": text}, self.world.home)
        self.paths.append(str(self.world.home / f"{name}.md"))
        self._work[name] = (file, f"by-{name}\n")

    def _execute(self, request):
        name = re.search(r"This is plan-(\w+)", request.text)[1]
        self.seen.setdefault(name, {path.name for path in workdir(request).glob("*.txt")})
        replies = self.instead.get(name)
        if replies and not is_cold_read(request):
            reply = replies.pop(0)
            return reply() if callable(reply) else reply
        return worker({1: self._work[name]})(request)


@pytest.fixture
def plans(world):
    return Plans(world)


def journal_of(world, result):
    return Journal(Runs.near(world.repo).find(result.run))


def root_of(world, result):
    return journal_of(world, result).setup.project.root


def files_on(world, branch):
    return set(world.git("ls-tree", "-r", "--name-only", branch).split())


def test_a_diamond_goes_through_a_usage_limit_and_a_kill_to_one_verified_branch(world, plans, monkeypatch):
    plans.add("e", "d")
    plans.add("d", "b, c")
    plans.add("a")
    plans.add("b", "a")
    plans.add("c", "a.md")
    world.write({"app.txt": "uncommitted\n", "notes.txt": "private\n"})
    plans.instead["c"] = [Stall()]
    plans.instead["a"] = [lambda: usage_limit(int(time.time()) + 3)]
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")  # or Claude Code would sit out so short a limit itself
    process = world.spawn("handoff", *plans.paths, "--jobs", "2", "--wait", *FLAGS)
    wait_for(lambda: not plans.instead["c"] and "b" in plans.seen, seconds=120)
    process.kill()
    process.communicate()
    world.write({"app.txt": "changed meanwhile\n"})
    requests_of_a = sum("plan-a" in request.text for request in world.api.requests)

    code, batch = world.json("resume")
    assert [run["status"] for run in batch["runs"]] == ["verified"] * 5
    assert batch["status"] == "verified"
    assert code == 0
    of_a = Runs.near(world.repo).find(batch["runs"][2]["run"])
    assert sum(isinstance(event, events.WaitingForLimit) for event in of_a.events()) == 1
    assert sum("plan-a" in request.text for request in world.api.requests) == requests_of_a
    assert plans.seen["b"] == {"app.txt", "notes.txt", "a.txt"}
    assert plans.seen["d"] == {"app.txt", "notes.txt", "a.txt", "b.txt", "c.txt"}
    assert files_on(world, batch["branch"]) == {".gitignore", "has.sh", "app.txt", *(f"{name}.txt" for name in "abcde")}
    assert world.git("show", f"{batch['branch']}:app.txt") == "uncommitted\n"
    assert len(batch["whole"]["checks"]) == 5

    assert "e.txt" in world.cli("show").stdout
    assert world.cli("apply").returncode == 0
    assert [world.read(f"{name}.txt") for name in "abcde"] == [f"by-{name}\n" for name in "abcde"]


def test_a_failure_holds_back_only_what_depends_on_it(world, plans):
    plans.add("a")
    plans.add("b", "a")
    plans.add("c", "elsewhere")
    plans.instead["a"] = [Failure(400)] * 5
    done = world.cli("handoff", *plans.paths, *FLAGS)
    shown = " ".join(done.stdout.split())
    assert done.returncode == 6
    assert set(plans.seen) == {"a", "c"}
    assert "Held back" in shown
    assert "it depends on elsewhere" in shown


def test_a_conflict_waits_for_the_user(world, plans):
    plans.add("a", file="app.txt")
    plans.add("b", file="app.txt")
    plans.add("c", "a, b")
    world.write({"notes.txt": "private\n"})
    results = planexec.handoff_all(plans.paths, **OPTIONS)
    assert results.whole.status == "failed"
    assert "conflicts with another plan's in app.txt" in results[2].error
    assert "c" not in plans.seen

    root = root_of(world, results[2])
    world.write({"app.txt": "by-a\nby-b\n"}, root)
    world.git("add", "-A", cwd=root)
    world.git("commit", "-qm", "Both", cwd=root)
    assert "untracked files of yours" in planexec.api.resume_all()[2].error

    world.git("rm", "--cached", "notes.txt", cwd=root)
    world.git("commit", "-q", "--amend", "--no-edit", cwd=root)
    whole = planexec.resume(results[0].run)
    assert whole.status == "verified"
    assert world.git("show", f"{whole.branch}:app.txt") == "by-a\nby-b\n"


def test_the_whole_fails_when_a_plan_breaks_an_earlier_one_until_that_is_mended(world, plans):
    plans.add("a")
    plans.add("b", file="a.txt")
    results = planexec.handoff_all(plans.paths, in_order=True, on_event=world.events.append, **OPTIONS)
    assert [result.status for result in results] == ["verified"] * 2
    assert results.whole.status == "failed"
    checks_run = [event.detail for event in world.saw(events.ToolUsed) if event.run == results.whole.run]
    assert checks_run == ["sh has.sh by-a a"]

    requests = len(world.api.requests)
    world.write({"a.txt": "by-a\nby-b\n"}, root_of(world, results.whole))
    whole = planexec.resume()
    assert whole.status == "verified"
    assert world.git("show", f"{whole.branch}:a.txt") == "by-a\nby-b\n"
    assert len(world.api.requests) == requests


def test_files_that_no_branch_holds_are_handed_on_and_rivals_are_kept(world, plans):
    world.write({"notes.txt": "private\n"})
    plans.add("a", file="notes.txt")
    plans.add("b", file="notes.txt")
    plans.add("c", "a, b")
    plans.instead["a"] = [bash("mkdir build && echo built > build/out")]
    results = planexec.handoff_all(plans.paths, **{**OPTIONS, "allow": ["Bash"]})
    root = root_of(world, results[2])
    (rival,) = root.glob("notes.txt.from-*")
    assert results[2].status == "failed"
    assert {rival.read_text(), (root / "notes.txt").read_text()} == {"by-a\n", "by-b\n"}
    assert (root / "build/out").read_text() == "built\n"

    world.write({"notes.txt": "by-a\nby-b\n"}, root)
    rival.unlink()
    whole = planexec.resume()
    assert whole.exit_code == 0
    assert files_on(world, whole.branch) == {".gitignore", "has.sh", "app.txt", "c.txt"}
    assert world.cli("apply").returncode == 0
    assert world.read("notes.txt") == "by-a\nby-b\n"


def test_what_finished_plans_spent_counts_on_resuming(world, plans):
    plans.add("a")
    plans.add("b", "a")
    plans.instead["b"] = [Failure(400)] * 5
    results = planexec.handoff_all(plans.paths, **OPTIONS)
    requests = len(world.api.requests)
    assert planexec.resume(budget=results[0].usd * 0.99).status == "over_budget"
    assert len(world.api.requests) == requests


def test_the_chain_is_verified_only_if_every_plan_is(plans):
    plans.add("a", check="grep -q by-a a.txt")
    plans.add("b", "a")
    results = planexec.handoff_all(plans.paths, exec="haiku", allow=["Bash(sh *)", "Bash(grep *)"])
    assert [result.status for result in results] == ["passed", "verified"]
    assert results.whole.status == "passed"


def test_ctrl_c_ends_the_plans_that_wait_too(world, plans):
    plans.add("a")
    plans.add("b", "a")
    plans.instead["a"] = [Stall()]
    process = world.spawn("handoff", *plans.paths, *FLAGS)
    wait_for(lambda: not plans.instead["a"], seconds=120)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=20)
    batch = json.loads(output)
    assert process.returncode == 130
    assert [run["status"] for run in batch["runs"]] == ["interrupted"] * 2
    assert f"planexec resume {batch['whole']['run']}" in batch["error"]


def test_a_cycle_is_refused_before_any_run(world, plans):
    plans.add("a", "b")
    plans.add("b", "a")
    (result,) = planexec.handoff_all(plans.paths, **OPTIONS)
    assert result.status == "invalid"
    assert Runs.near(world.repo).ids() == []


def test_a_plan_on_its_own_runs_and_says_what_it_lacks(plans):
    plans.add("b", "a")
    result = planexec.handoff(Path(plans.paths[0]), **OPTIONS)
    assert result.status == "verified"
    assert "depends-on" in [finding.code for finding in result.findings]


def test_the_merged_work_can_be_followed_up_applied_and_committed(world, plans):
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@localhost")
    plans.add("a")
    plans.add("b", "a")
    results = planexec.handoff_all(plans.paths, **OPTIONS)
    assert "one plan of a chain" in planexec.follow("More", run=results[0].run).error

    world.script(haiku=[step(1, "more.txt", "more\n")])
    follow_up = planexec.follow("Also write more.txt")
    assert (follow_up.exit_code, follow_up.branch) == (0, results.whole.branch)
    assert "This is plan-b" in world.api.requests[-1].text
    assert len(follow_up.checks) == 2
    assert world.cli("apply").returncode == 0
    assert world.cli("commit").returncode == 0
    assert world.git("show", "--name-only", "--format=").split() == ["a.txt", "b.txt", "more.txt"]


def test_a_plan_with_nothing_to_do_does_not_weaken_the_whole(world, plans):
    plans.add("a")
    world.write({"done.md": "- [x] Mend it\n"}, world.home)
    results = planexec.handoff_all([world.home / "done.md", *plans.paths], in_order=True, require="verified", **OPTIONS)
    assert [result.status for result in (*results, results.whole)] == ["nothing_to_do", "verified", "verified"]
