"""`--patient` on the real binary. tests/units/relay has the relay's own logic."""

import json
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from world import FIX, HAIKU, OPUS, PLAN, SONNET, agent, bash, wait_for

import planexec
from planexec import events
from planexec.claude.relay import messages
from planexec.project import Project
from planexec.store import spending
from planexec.testing import Failure, Reply, ScriptedApi, Stall, say
from planexec.testing.actors import hand_in, in_turn, report, spend_cap

pytestmark = pytest.mark.slow

REDACTED = {"type": "redacted_thinking", "data": "opaque"}


def plan(world, **options):
    return planexec.plan("Fix the app", exec="haiku", patient=True, on_event=world.events.append, **options)


def planners_exchanges(world):
    return [each for each in world.api.exchanges if each.request.model == OPUS and not each.request.is_probe]


def notes(result, code):
    return [finding.message for finding in result.findings if finding.code == code]


def thinks_and_looks(_request):
    return Reply(calls=bash("ls").calls, thinking="Let me look.", raw_blocks=(REDACTED,))


def test_only_the_planners_own_requests_are_batched_and_each_reads_the_cache_of_the_last(world):
    world.script(opus=[thinks_and_looks, agent(), hand_in(PLAN)], haiku=[FIX])
    result = world.run(patient=True, via="switch")

    assert result.status == "verified"
    assert {(each.request.model, each.batched) for each in world.api.exchanges} == {(OPUS, True), (HAIKU, False)}
    first, second, third = planners_exchanges(world)
    assert (second.bill.cache_read, third.bill.cache_read) == (first.bill.prompt, second.bill.prompt)
    thinking, redacted, _ = next(said for said in second.request.messages if said["role"] == "assistant")["content"]
    assert thinking["signature"].startswith("sig_")
    assert redacted == REDACTED
    assert "interleaved-thinking" in first.request.headers["anthropic-beta"]

    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    assert sum(spending.this_month(Project(world.repo)).values()) == pytest.approx(world.api.usd, rel=0.001)
    assert result.batching_saved_usd == pytest.approx(first.bill.usd + second.bill.usd + third.bill.usd)
    assert "3 requests at half price: batching saved $" in world.cli("show", "--full").stdout
    assert [batch.is_deleted for batch in world.api.batches.all] == [True] * 3
    assert not world.saw(events.Quoted)[0].quote.cache_warm


def test_a_subagent_on_the_planners_model_is_live_and_counted_in_full(world):
    world.script(opus=[agent(), hand_in(PLAN)], subagent=[say("word " * 3000)])
    result = plan(world, scout="opus")

    assert [each.batched for each in planners_exchanges(world)] == [True, False, True]
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_the_relay_is_hidden_from_other_users_and_from_commands_whatever_the_users_settings(world, monkeypatch):
    variables = {"ANTHROPIC_BASE_URL": world.api.url, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue"}
    world.user_settings(env=variables)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{world.api.url}/not-this")
    command_lines = []

    def look_around(_request):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # it has ended meanwhile
                command_lines.append(" ".join(child.cmdline()))
        return bash('echo "<$ANTHROPIC_BASE_URL>"; env | grep -c 127.0.0.1')

    world.script(opus=[look_around, hand_in(PLAN)])
    plan(world)

    last = planners_exchanges(world)[-1]
    assert last.batched
    assert last.request.headers["x-team"] == "blue"
    assert f"<{world.api.url}>\n1" in last.request.latest
    assert any("--settings" in line for line in command_lines)
    assert not any("127.0.0.1" in line for line in command_lines)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({}, "does not offer you (HTTP 404"),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "ANTHROPIC_API_KEY": ""}, "a subscription has no"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}, "Amazon Bedrock does not have"),
    ],
)
def test_without_batches_it_is_refused_before_anything_is_paid(world, monkeypatch, variables, reason):
    world.api.batches.are_offered = False
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", world.api.url)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    result = world.run(patient=True)

    assert result.status == "refused"
    assert reason in result.error
    assert world.api.exchanges == []


def test_the_relay_goes_where_claude_code_would_and_not_by_settings_that_it_ignores(world, monkeypatch):
    with ScriptedApi(world.api.script) as wrong:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", wrong.url)
        world.write({".claude.json": {"env": {"ANTHROPIC_BASE_URL": world.api.url}}}, world.home)
        world.write({".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": wrong.url}}, "below/file": ""})
        world.script()
        plan(world, cwd=world.repo / "below", trust=True)

    assert [each.batched for each in world.api.exchanges] == [True]


def test_another_model_in_a_batch_stops_the_run_and_is_priced_as_itself(world):
    world.script(opus=[Reply(calls=bash("ls").calls, model=SONNET)])
    result = plan(world)

    assert f"{SONNET} answered instead of {OPUS}" in result.error
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_the_budget_is_kept_at_batch_prices(world):
    turns = iter(range(100))
    world.script(opus=lambda _: Reply(f"{'word ' * 4000}", bash(f"echo {next(turns)}").calls))
    result = plan(world, budget=0.2)

    assert result.status == "over_budget"
    assert world.api.usd >= 0.2
    assert world.api.usd - planners_exchanges(world)[-1].bill.usd < 0.2
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_batch_outlasts_the_stall_timeout_and_a_late_one_gives_way_to_live_requests(world, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.3)
    world.script(opus=[bash("ls"), Stall(), bash("pwd"), hand_in(PLAN)])
    result = plan(world, stall_timeout=1, batch_timeout=3.5)

    assert result.status == "planned"
    assert [each.batched for each in planners_exchanges(world)] == [True, True, False, False]
    (note,) = notes(result, "went-live")
    assert "took longer than 3.5 s" in note
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    first, _, rewriting, _ = planners_exchanges(world)
    assert rewriting.bill.cache_read == 0
    assert result.batching_saved_usd < 0 < first.bill.usd


def test_errors_that_come_after_the_first_ping_still_have_their_status(world, monkeypatch):
    monkeypatch.setattr(messages, "PING_SECONDS", 0.1)
    world.api.batches.seconds = 0.5
    world.script(opus=[Failure(500), Failure(500), bash("ls"), Failure(402, "billing_error", "The credit is used up.")])
    result = plan(world)

    assert "HTTP 402" in result.error
    assert "The credit is used up" in result.error
    assert len(world.api.batches.all) == 4
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_wait_sits_out_a_spend_cap_on_the_results_and_then_counts_the_batch_and_asks_again(world):
    cap = spend_cap(time.time())
    world.api.batches.fault = lambda asked: (
        cap if asked == "results" and not world.saw(events.WaitingForLimit) else None
    )
    world.script(opus=[hand_in(PLAN)] * 2)
    result = plan(world, wait=True)

    assert (result.status, result.findings) == ("planned", [])
    assert len(world.saw(events.WaitingForLimit)) == 1
    assert [each.batched for each in planners_exchanges(world)] == [True, True]
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def start_until_a_batch_hangs(world, count, *words):
    """Start planexec, and return its process once it is waiting for batch number `count`, which has not begun."""
    made = Counter()

    def hold_the_last(operation):
        made[operation] += 1
        world.api.batches.seconds = 1e4 if made["create"] == count else 0

    world.api.batches.fault = hold_the_last
    process = world.spawn(*words, "--patient", "--exec", "haiku")
    journal = wait_for(lambda: len(world.api.batches.all) == count and world.latest)
    wait_for(lambda: sum(isinstance(event, events.BatchAccepted) for event in journal.events()) == count)
    return process


def test_a_stop_cancels_the_batch(world):
    world.script()
    with start_until_a_batch_hangs(world, 1, "plan", "Fix the app") as process:
        process.send_signal(signal.SIGTERM)
        result = json.load(process.stdout)

    (batch,) = world.api.batches.all
    assert result["status"] == "interrupted"
    assert list(batch.results.values()) == [{"type": "canceled"}]
    assert batch.is_deleted


def kill_and_let_the_batch_end(world, process):
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    psutil.wait_procs(children, timeout=10)
    batch = world.api.batches.all[-1]
    batch.due_at = 0
    assert batch.ended.wait(10)


def test_resume_after_a_kill_counts_and_deletes_the_batch_and_asks_again(world):
    world.script(opus=[bash("ls"), thinks_and_looks, hand_in(PLAN)])
    with start_until_a_batch_hangs(world, 2, "plan", "Fix the app") as process:
        kill_and_let_the_batch_end(world, process)
    _, shown = world.json("show")
    result = planexec.resume()

    (warning,) = shown["findings"]
    assert world.api.batches.all[1].id in warning["message"]
    assert (result.status, result.findings) == ("planned", [])
    _, paid_for, last = planners_exchanges(world)
    assert len(last.request.calls) == 1
    assert "Let me look." not in json.dumps(last.request.messages)
    assert last.bill.cache_read >= paid_for.bill.cache_read
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    assert all(batch.is_deleted for batch in world.api.batches.all)


def test_a_planner_that_is_called_back_is_batched_and_collected_even_without_the_flag(world):
    planner = in_turn(hand_in(PLAN), bash("ls"), say("This is lost."), say("The plan stands: write the word."))
    world.script(opus=planner, haiku=[report(1, "blocked", "Which word?"), FIX])
    words = ("run", "Fix the app", "--yes", "--via", "switch", "--verify", "grep -q fixed app.txt")
    with start_until_a_batch_hangs(world, 3, *words) as process:
        kill_and_let_the_batch_end(world, process)
    result = planexec.resume(patient=False)

    assert result.status == "verified"
    assert [each.batched for each in planners_exchanges(world)] == [True] * 3 + [False]
    assert "The plan stands: write the word." in world.to(HAIKU)[-1].text
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
