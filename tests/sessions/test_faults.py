"""Every fault and signal, in planning and in execution, then `resume`."""

import json
import shutil
import signal
import socket
import time

import psutil
import pytest
from world import CHECK, FIX, HAIKU, OPUS, PASS, PLAN, WRONG, agent, bash, fixer, wait_for, write

import planexec
from planexec import events
from planexec.claude import outage
from planexec.testing import Failure, Stall, say
from planexec.testing.actors import hand_in, report

pytestmark = pytest.mark.slow

FAULTS = {
    "credentials": (Failure(401, "authentication_error"), "HTTP 401"),
    "rate limit": (Failure(429, "rate_limit_error", headers={"retry-after": "7200"}), "resets at about"),
    "overload": (Failure(529, "overloaded_error"), "HTTP 529"),
    "server": (Failure(500), "HTTP 500"),
    "credit": (Failure(400, "invalid_request_error", "Your credit balance is too low"), "balance is too low"),
    "stall": (Stall(), "stalled"),
}
RUN = ("run", "Fix the app", "--exec", "haiku", "--verify", CHECK, "--yes")


def break_during(world, phase, fault):
    """The phase's model takes one good turn, and meets the fault from then on."""

    def broken(request):
        return fault if "first-turn" in request.text else bash("echo first-turn")

    model = "opus" if phase == "planning" else "haiku"
    world.script(**{model: broken})


def assert_resumes(world, phase):
    planner_requests = len(world.to(OPUS))
    world.script()
    result = planexec.resume()
    assert (result.status, world.read("app.txt")) == ("verified", "fixed\n")
    assert len(world.to(OPUS)) - planner_requests == (phase == "planning")
    assert "first-turn" in world.api.requests[-1].text
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


@pytest.mark.parametrize("phase", ["planning", "execution"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_resumable(world, monkeypatch, name, phase):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "1")
    fault, cause = FAULTS[name]
    break_during(world, phase, fault)
    result = world.run(stall_timeout=3)
    assert result.status == "api_error"
    assert cause in result.error
    assert f"planexec resume {result.run}" in result.error
    if name not in ("stall", "credit"):  # Claude Code rewords the second
        assert fault.message in result.error
    if name in ("credentials", "rate limit"):
        assert sum(exchange.bill is None for exchange in world.api.exchanges) == 1
    assert_resumes(world, phase)


@pytest.mark.parametrize("phase", ["planning", "execution"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda n: n.name)
def test_a_signal_leaves_nothing_running_and_is_resumable(world, number, phase):
    break_during(world, phase, Stall())
    process = world.spawn(*RUN)
    wait_for(lambda: any(exchange.bill is None for exchange in world.api.exchanges))
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    output, _ = process.communicate(timeout=20)
    wait_for(lambda: not any(map(is_alive, descendants)), seconds=10)
    assert descendants
    if number != signal.SIGKILL:
        assert (process.returncode, json.loads(output)["status"]) == (130, "interrupted")
    assert_resumes(world, phase)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(not shutil.which("setsid"), reason="only Linux hands orphans to the guard")
@pytest.mark.parametrize("killed", [False, True])
def test_not_even_a_daemon_outlives_the_run(world, killed):
    daemon = bash("setsid -f sh -c 'echo $$ > ../pid; exec sleep 300' >/dev/null 2>&1")
    world.script(haiku=[daemon, bash("sleep 20") if killed else FIX])
    process = world.spawn(*RUN, "--permissions", "bypass")
    pid_file = world.repo.parent / "pid"
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    if killed:
        process.kill()
    process.communicate(timeout=30)
    wait_for(lambda: not psutil.pid_exists(pid) or not is_alive(psutil.Process(pid)), seconds=10)


def test_a_passing_fault_is_shown_and_waited_out(world):
    world.script(haiku=[PASS, Failure(429, "rate_limit_error", headers={"retry-after": "1"}), FIX])
    assert world.handoff().status == "verified"
    assert [event.cause for event in world.saw(events.Waiting)] == ["rate limit (HTTP 429)"]


def test_a_subagent_that_thinks_past_the_stall_timeout_is_waited_for(world):
    def thinks(_request):
        time.sleep(4)
        return say("Found it.")

    world.script(haiku=[agent("general-purpose"), FIX, report()], subagent=thinks)
    assert world.run(stall_timeout=3).status == "verified"


def test_a_subagent_that_never_answers_is_given_up_on(world):
    world.script(haiku=[agent("general-purpose")], subagent=lambda _request: Stall())
    result = world.run(stall_timeout=2)
    assert "no answer came for 6 s" in result.error


def test_a_back_off_is_not_given_as_the_reset_time(world, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "2")
    break_during(world, "planning", Failure(429, "rate_limit_error"))
    assert "resets at an unstated time" in world.run().error


@pytest.mark.parametrize(("command", "words"), [("handoff", "Connection refused"), ("run", "Network error")])
def test_an_address_that_never_answers_is_given_up_on_soon(world, monkeypatch, command, words):
    monkeypatch.setattr(outage, "RETRIES_WITHOUT_CONTACT", 1)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        result = getattr(world, command)()
    assert result.status == "api_error"
    assert words in result.error
    assert len(world.saw(events.Waiting)) == 1


def test_no_credentials(world, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    result = world.run()
    assert (result.exit_code, world.api.exchanges) == (6, [])
    assert "PLANEXEC_API_KEY" in result.error
    assert "planexec demo" in result.error


def test_a_lost_executor_session_is_replaced_from_the_plan(world):
    world.script(haiku=[write("app.txt", "half\n"), Failure(401)])
    assert world.run().changed == ["app.txt"]
    shutil.rmtree(world.home / ".claude/projects")
    world.write({"mine.txt": "written while the run was stopped"})
    world.script(haiku=fixer())
    result = planexec.resume()
    assert (result.status, result.changed, world.models.count(OPUS)) == ("verified", ["app.txt"], 1)
    assert "+half" in world.to(HAIKU)[-1].text


BUDGET = 0.09


def keeps_working(request):
    return bash(f"echo {len(request.messages)}")


def spent_before_the_last(world, responses):
    counted = [exchange for exchange in world.api.exchanges if not exchange.request.is_probe]
    return sum(exchange.bill.usd for exchange in counted[:-responses])


def test_a_budget_is_passed_by_one_response_at_most(world):
    world.script(sonnet=keeps_working)
    assert world.run(exec="sonnet", budget=BUDGET).exit_code == 5
    assert spent_before_the_last(world, 1) < BUDGET <= world.api.usd


def test_a_subagent_whose_output_is_not_streamed_may_pass_it_by_two(world):
    world.script(sonnet=[agent("general-purpose")], subagent=keeps_working)
    assert world.run(exec="sonnet", budget=BUDGET).exit_code == 5
    assert spent_before_the_last(world, 2) < BUDGET <= world.api.usd


@pytest.mark.parametrize("executor", [keeps_working, [agent("general-purpose")]], ids=["executor", "subagent"])
def test_a_budget_holds_across_resumes_until_it_is_raised(world, executor):
    world.script(sonnet=executor, subagent=keeps_working)
    world.run(exec="sonnet", budget=BUDGET)
    cut_off = world.api.exchanges[-1]
    requests = len(world.models)
    assert (planexec.resume().exit_code, len(world.models)) == (5, requests)

    world.script(sonnet=fixer())
    resumed = planexec.resume(budget=1)
    assert resumed.status == "verified"
    # A subagent's response that the stop cuts off is never seen, so it cannot be counted.
    bills_possible = [world.api.usd, world.api.usd - cut_off.bill.usd]
    assert resumed.usd in [pytest.approx(usd, rel=0.01) for usd in bills_possible]


def test_the_plan_that_uses_up_the_budget_is_kept(world):
    world.script(opus=[hand_in(PLAN)])
    result = world.run(budget=0.001)
    assert (result.exit_code, world.models) == (5, [OPUS])
    assert PLAN in world.read(result.plan)


def test_a_second_run_is_told_who_holds_the_tree(world):
    world.script(opus=lambda _: Stall())
    first = world.spawn(*RUN)
    wait_for(lambda: world.api.requests)
    second = world.run()
    assert second.status == "invalid"
    assert world.latest.id in second.error
    assert str(first.pid) in second.error
    assert "running" in world.cli("runs").stdout
    first.terminate()
    first.communicate(timeout=20)


def test_a_crash_is_logged_and_resumable(world):
    def bug(event):
        if isinstance(event, events.Worked):
            raise ZeroDivisionError

    world.script()
    result = world.run(on_event=bug)
    assert result.exit_code == 70
    assert "ZeroDivisionError" in (world.latest.path / "crash.log").read_text()
    assert planexec.resume().status == "verified"


def test_edits_made_after_a_kill_are_the_users(world):
    world.script(haiku=[write("app.txt", "half\n"), Stall()])
    process = world.spawn(*RUN)
    wait_for(lambda: any(exchange.bill is None for exchange in world.api.exchanges))
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    wait_for(lambda: not any(map(is_alive, descendants)))
    time.sleep(0.05)  # file times are coarse
    world.write({"mine.txt": "mine"})
    assert world.json("undo")[1]["changed"] == ["app.txt"]
    assert (world.read("app.txt"), world.read("mine.txt")) == ("broken\n", "mine")


def test_a_hand_edit_between_resumes_is_not_undone_unasked(world):
    world.script(haiku=[WRONG])
    assert world.run(retries=0).status == "failed"
    world.write({"app.txt": "fixed by hand\n"})
    assert planexec.resume().status == "verified"
    assert (world.cli("undo").returncode, world.read("app.txt")) == (1, "fixed by hand\n")
    world.write({"app.txt": "and again\n"})
    assert (world.cli("undo", "--force").returncode, world.read("app.txt")) == (0, "broken\n")
    assert (world.cli("undo").returncode, world.read("app.txt")) == (0, "and again\n")


def test_an_interrupted_checks_output_is_no_work(world):
    world.script(haiku=[report()])
    process = world.spawn(
        *RUN[:4], "--yes", "--retries", "0", "--verify", "test -e report.txt || { touch report.txt; sleep 60; }"
    )
    wait_for((world.repo / "report.txt").exists)
    process.terminate()
    process.communicate(timeout=20)
    result = planexec.resume()
    assert (result.status, result.changed) == ("failed", [])
