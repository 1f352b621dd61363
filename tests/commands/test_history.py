"""One finished run, as each command shows it. The tests share the run, so none may change it."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest
from shared_world import shared_world
from world import BIN, CHECK, HAIKU, OPUS, PLAN, step

from planexec.testing.actors import hand_in

FIRST_KEYS = ["run", "status", "via", "plan", "usd", "phases", "changed", "findings", "questions", "error"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with shared_world(tmp_path_factory) as world:
        world.write({"notes.txt": "the user's own\n"})
        plan = PLAN + "\n<script>alert(1)</script>\n"
        world.script(opus=[hand_in(plan)], haiku=[step(1, "app.txt", "fixed </pre><img src=x>\n")])
        process = world.cli(
            "run", "-", "--exec", "haiku", "--verify", CHECK, "--yes", "--json", stdin="Fix the app\r\n"
        )
    return SimpleNamespace(world=world, process=process, result=json.loads(process.stdout))


@pytest.fixture
def world(finished, api, monkeypatch):
    """Enter the finished run's repository and home."""
    for name, value in api.environment(finished.world.home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(finished.world.repo)
    return finished.world


@pytest.fixture
def page(world, tmp_path):
    path = tmp_path / "run.html"
    assert world.cli("show", "--html", path).returncode == 0
    return path.read_text()


def test_run_prints_its_result_as_json(finished):
    assert finished.process.returncode == 0
    assert list(finished.result)[:10] == FIRST_KEYS
    assert finished.result["phases"][0]["models"] == [OPUS]


def test_the_task_can_come_from_stdin(finished):
    assert finished.result["task"] == "Fix the app"


def test_piped_progress_is_plain_text(finished):
    assert f"execute on {HAIKU}" in finished.process.stderr
    assert "\x1b" not in finished.process.stderr


def test_show_repeats_the_result(world, finished):
    _, shown = world.json("show")
    assert shown == finished.result


def test_the_receipt_says_what_the_split_saved(world):
    assert "the split saved" in world.cli("show", "--full").stdout


def test_the_diff_holds_only_the_runs_changes(world):
    diff = world.cli("show", "--diff").stdout
    assert "-broken\n+fixed" in diff
    assert "notes.txt" not in diff


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_diff_that_cannot_be_written_is_a_failure(world):
    with open("/dev/full", "w") as full_disk:
        done = subprocess.run([BIN / "planexec", "show", "--diff"], stdout=full_disk, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "Cannot write to stdout: No space left on device" in done.stderr


def test_the_page_shows_markup_as_text(page):
    assert "&lt;script&gt;" in page
    assert "<img" not in page


def test_the_chart_marks_the_switch(page):
    assert ">switch<" in page


def test_runs_lists_the_run(world, finished):
    _, listing = world.json("runs")
    assert [run["run"] for run in listing["runs"]] == [finished.result["run"]]


def test_stats_counts_the_run(world, finished):
    _, stats = world.json("stats")
    [pair] = stats["pairs"]
    assert pair["runs"] == 1
    assert pair["first_try"] == 1
    assert pair["usd_per_verified"] == finished.result["usd"]


def test_the_policy_log_knows_the_last_model(world):
    _, log = world.json("policy", "log", "--at", "2100-01-01 00:00")
    assert [entry["model"] for entry in log["entries"]] == [HAIKU]


def test_a_verified_run_cannot_be_resumed(world):
    _, refusal = world.json("resume")
    assert refusal["status"] == "invalid"


def test_the_shell_completes_run_ids(world, finished):
    done = world.cli(_PLANEXEC_COMPLETE="complete_bash", COMP_WORDS="planexec show 2", COMP_CWORD="2")
    assert done.stdout.split() == [finished.result["run"]]


def test_the_page_has_the_executors_notes(page):
    assert "<h2>The executor's notes</h2>" in page


def test_the_pull_requests_body_has_the_evidence(world):
    assert f"- Evidence: `{CHECK}` fails without the change" in world.cli("show", "--markdown").stdout
