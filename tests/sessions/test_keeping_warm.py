import anyio
import pytest
from world import FIX, HAIKU, OPUS, PLAN, Person, agent, bash, wait_for

import planexec
from planexec.events import Spent
from planexec.store import unsettled
from planexec.testing import Failure, Reply, ScriptedApi, say, server
from planexec.testing.actors import hand_in, in_turn, overload, rate_limit
from planexec.testing.virtual_clock import VirtualClock

pytestmark = pytest.mark.slow

MINUTE = 60
LONG_TASK = "Fix the app. " + "It matters. " * 20_000
"""About 60,000 tokens, as a planner has by the time that it pauses."""


@pytest.fixture
def clock():
    with VirtualClock() as virtual:
        yield virtual


@pytest.fixture
def api(api, clock, monkeypatch, tmp_path):
    with ScriptedApi(api.script, clock=clock.now) as on_virtual_time:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", on_virtual_time.environment(tmp_path)["ANTHROPIC_BASE_URL"])
        yield on_virtual_time


class SlowReader(Person):
    """Takes its time over each plan: `readings` are pairs of seconds and the decision."""

    def __init__(self, clock, *readings):
        super().__init__()
        self._clock = clock
        self._readings = iter(readings)

    async def approve(self, proposal):
        seconds, decision = next(self._readings)
        await anyio.to_thread.run_sync(self._clock.advance, seconds)
        return decision


def is_renewal(request):
    return "keeps your cache alive" in request.latest


def planner(*replies, renewal=None):
    own_turns = in_turn(*replies)
    answer = renewal or (lambda _: say("OK"))
    return lambda request: answer(request) if is_renewal(request) else own_turns(request)


def slow_subagent(clock, seconds):
    def script(_request):
        clock.advance(seconds)
        return say("Nothing here.")

    return script


def renewals(world):
    return [request for request in world.to(OPUS) if is_renewal(request)]


def planners_last_bill(world):
    exchanges = [each for each in world.api.exchanges if each.request.model == OPUS and not is_renewal(each.request)]
    return exchanges[-1].bill


def test_the_cache_outlives_a_slow_subagent_and_the_conversation_is_unchanged(world, clock):
    world.script(opus=planner(agent(), hand_in(PLAN)), subagent=slow_subagent(clock, 12 * MINUTE), haiku=[FIX])
    result = world.run(LONG_TASK, via="switch")

    assert len(renewals(world)) == 2
    assert planners_last_bill(world).cache_read > 60_000
    assert "keeps your cache alive" not in world.to(HAIKU)[-1].text
    (line,) = [usage for usage in result.phases[0].usage if usage.speaker == "keep-warm"]
    assert line.requests == 2
    assert line.usd == pytest.approx(sum(each.bill.usd for each in world.api.exchanges if is_renewal(each.request)))
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    assert "keep-warm" in world.cli("show", "--full").stdout


def test_without_keep_warm_the_cache_is_written_again(world, clock):
    world.script(opus=planner(agent(), hand_in(PLAN)), subagent=slow_subagent(clock, 6 * MINUTE))
    planexec.plan(LONG_TASK, exec="haiku", keep_warm=False)

    assert renewals(world) == []
    assert planners_last_bill(world).cache_read == 0


def test_a_plan_that_is_sent_back_finds_the_cache_warm_and_one_that_is_left_is_given_up(world, clock):
    world.script(opus=planner(hand_in(PLAN), hand_in(PLAN + "\nAnd quickly.\n")))
    reader = SlowReader(clock, (6 * MINUTE, planexec.Revise("Say how fast.")), (24 * 60 * MINUTE, planexec.Save()))
    result = world.run(LONG_TASK, user=reader)

    assert planners_last_bill(world).cache_read > 60_000
    assert len(renewals(world)) == 1 + 4
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_renewal_that_is_refused_does_not_stop_the_run(world, clock):
    refusal = Failure(400, "invalid_request_error")
    script = planner(agent(), bash("ls"), hand_in(PLAN), renewal=lambda _: refusal)
    world.script(opus=script, subagent=slow_subagent(clock, 6 * MINUTE))
    result = planexec.plan(LONG_TASK, exec="haiku")

    assert renewals(world)
    assert result.status == "planned"
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_renewal_is_tried_again_only_while_the_cache_lives(world, clock):
    script = planner(agent(), hand_in(PLAN), renewal=in_turn(overload(), rate_limit(retry_after=45)))
    world.script(opus=script, subagent=slow_subagent(clock, 6 * MINUTE))
    result = planexec.plan(LONG_TASK, exec="haiku")

    assert len(renewals(world)) == 2
    assert result.status == "planned"


def test_a_subagent_that_is_answering_on_the_planners_model_does_not_end_the_renewals(world, clock, monkeypatch):
    """Its prompt is then counted, and is not yet in the totals by which a renewal is measured."""

    def pause_before_the_end(handler, message, _failure):
        *content, delta, stop = map(server._frame, server._stream_events(message))
        handler._start(200, "text/event-stream", {})
        handler.wfile.write(b"".join(content))
        wait_for(lambda: sum(spent.requests for spent in world.saw(Spent)) == 4)
        clock.advance(12 * MINUTE)
        handler.wfile.write(delta + stop)

    monkeypatch.setattr(server._Handler, "_break_off", pause_before_the_end)
    long_look = Reply(text="Look. " * 40_000, calls=bash("ls").calls)
    paused = overload(mid_stream=True, after_text="Nothing here.")
    world.script(opus=planner(agent(), hand_in(PLAN)), subagent=[long_look, bash("ls -a"), paused])
    result = planexec.plan(LONG_TASK, exec="haiku", scout="opus", on_event=world.events.append)

    assert len(renewals(world)) == 2
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_patient_planners_cache_is_not_renewed(world, clock):
    world.api.batches.queue = lambda: clock.advance(105)
    script = planner(bash("ls"), agent(), hand_in(PLAN))
    world.script(opus=script, subagent=slow_subagent(clock, 12 * MINUTE))
    result = planexec.plan(LONG_TASK, exec="haiku", patient=True)

    own = [each for each in world.api.exchanges if each.request.model == OPUS]
    assert [each.batched for each in own] == [True] * 3
    assert own[-1].bill.cache_read == 0
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_renewal_between_turns_is_not_recovered_a_second_time(world, clock, monkeypatch):
    world.script(opus=planner(hand_in(PLAN), hand_in(PLAN + "\nAnd quickly.\n")))
    monkeypatch.setattr(unsettled, "clear", lambda _session: None)  # as a kill would leave it
    reader = SlowReader(clock, (6 * MINUTE, planexec.Revise("Say how fast.")), (0, planexec.Save()))
    result = world.run(LONG_TASK, user=reader)

    assert len(renewals(world)) == 1
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_without_its_request_the_run_does_without_renewals_and_says_so(world, clock, no_private_requests):
    world.script(opus=planner(agent(), hand_in(PLAN)), subagent=slow_subagent(clock, 7 * MINUTE))
    result = planexec.plan(LONG_TASK, exec="haiku")
    assert result.status == "planned"
    assert [finding.code for finding in result.findings] == ["unsupported"]
