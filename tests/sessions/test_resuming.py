"""A run can be stopped anywhere, and goes on with whatever the user then asks for."""

import itertools
import signal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stepwise import BOXED_PLAN, OPTIONS, PLAN, RIGHT, bad_at_two, good, headed_plan, tries
from world import CHECK, FIX, HAIKU, OPUS, PASS, SONNET, WRONG, World, fixer, step, wait_for, write

import planexec
from planexec import Status, events
from planexec.errors import Stop
from planexec.testing import Failure, Reply
from planexec.testing.actors import hand_in, verdict

pytestmark = pytest.mark.slow

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/Abc"
OLD_FAILURE = "echo FAILED: legacy; test -e mended"


def fail_on_every_model(world):
    world.script(haiku=bad_at_two(), sonnet=bad_at_two(), opus=bad_at_two())
    assert world.handoff(PLAN, retries=0, escalate=["sonnet", "opus"], **OPTIONS).status == "failed"
    return len(world.models)


def test_a_shorter_ladder_after_two_escalations(world):
    before = fail_on_every_model(world)
    assert planexec.resume(exec="haiku", escalate=["sonnet"]).status == "failed"
    assert world.models[before:] == [HAIKU, SONNET]

    world.script(sonnet=good(), haiku=good())
    assert planexec.resume().status == "verified"


def test_naming_the_first_executor_again_takes_the_step_back_from_a_stronger_one(world):
    before = fail_on_every_model(world)
    world.script(haiku=good())
    assert planexec.resume(exec="haiku").status == "verified"
    assert set(world.models[before:]) == {HAIKU}


def test_a_new_executor_ends_staying_on_the_planner(world):
    world.script(opus=[hand_in(PLAN), step(1, *RIGHT[1]), Failure(401)], haiku=good())
    assert world.run(via="stay", **OPTIONS).status == "api_error"
    before = len(world.models)
    assert planexec.resume(exec="haiku").status == "verified"
    assert set(world.models[before:]) == {HAIKU}


def test_resuming_a_failed_run_calls_a_model_even_with_no_retries(world):
    world.script(haiku=[PASS, step(1, "one.txt", "wrong\n"), step(1, *RIGHT[1])])
    world.handoff(PLAN, steps="1", retries=0, **OPTIONS)
    result = planexec.resume()
    assert (result.status, tries(result)) == ("verified", [(1, "haiku"), (1, "haiku")])


def test_a_step_mended_by_hand_passes_with_no_model_and_no_further_try(world):
    world.script(haiku=[PASS, step(1, "one.txt", "wrong\n")])
    world.handoff(PLAN, steps="1", retries=0, **OPTIONS)
    world.write(dict([RIGHT[1]]))
    result = planexec.resume()
    assert (result.status, len(result.attempts), len(world.models)) == ("verified", 1, 2)


def test_repairs_are_counted_across_a_resume(world):
    world.script(opus=hand_in(PLAN), haiku=lambda _: verdict(("1", "Which case?")))
    assert world.run(via="handoff").exit_code == 3
    assert planexec.resume().exit_code == 3
    assert len(world.to(OPUS)) == 3


def test_an_ignored_file_that_the_run_made_is_still_its_own_after_a_resume(world):
    world.write({"build/old.txt": "mine"})
    world.script(haiku=[PASS, write("build/new.txt", "1"), Failure(401), write("build/new.txt", "2"), FIX])
    world.handoff()
    result = planexec.resume()
    assert (result.status, result.denials, world.read("build/new.txt")) == ("verified", [], "2")


def test_a_gateway_name_is_held_to_its_first_model_across_a_resume(world):
    world.script(arn=[Reply(calls=PASS.calls, model=HAIKU), Failure(401), Reply("Done.", model=OPUS)])
    assert world.handoff(exec=ARN).status == "api_error"
    assert planexec.resume().status == "refused"


def test_the_warning_of_an_old_failure_goes_with_the_failure(world):
    world.script()
    failed = world.handoff(verify=[CHECK, OLD_FAILURE])
    assert [finding.code for finding in failed.findings] == ["preexisting"]

    world.write({"mended": ""})
    result = planexec.resume()
    assert (result.status, result.findings) == ("verified", [])


def test_an_answer_that_nobody_asked_for_is_not_passed_off_as_one(world):
    world.script(haiku=[PASS, WRONG])
    world.handoff(retries=0)
    world.script(haiku=fixer())
    planexec.resume(answer="Write the word fixed.")
    told = world.to(HAIKU)[3].latest
    assert "<user>\nWrite the word fixed.\n</user>" in told
    assert "your question" not in told


FLAGS = st.fixed_dictionaries(
    {},
    optional={
        "exec": st.sampled_from(["haiku", "sonnet"]),
        "escalate": st.sampled_from([["sonnet"], ["haiku:high", "sonnet"]]),
        "retries": st.integers(0, 2),
        "via": st.sampled_from(["auto", "handoff"]),
        "verify": st.just(["test -e three.txt"]),
        "answer": st.just("Carry on."),
    },
)


def stopping_at(count):
    """A listener that interrupts the run as the journal gets its `count`th event."""
    seen = itertools.count(1)

    def listen(event):
        if not isinstance(event, events.Started | events.Ended) and next(seen) == count:
            raise Stop(Status.INTERRUPTED, "Interrupted.")

    return listen


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(stops=st.lists(st.tuples(st.integers(1, 80), FLAGS), min_size=1, max_size=2))
def test_a_run_stopped_at_any_event_and_resumed_with_any_flags_ends_the_same(api, tmp_path_factory, stops):
    check_stops(World(api, tmp_path_factory.mktemp("example")), stops)


def check_stops(world, stops):
    world.write({"plan.md": BOXED_PLAN})
    world.script(haiku=bad_at_two(), sonnet=good())
    options = {"exec": "haiku", "retries": 1, "escalate": ["sonnet"], **OPTIONS}
    listeners = [stopping_at(count) for count, _ in stops]
    result = planexec.handoff("plan.md", cwd=world.repo, on_event=listeners[0], **options)
    for (_, flags), listener in zip([*stops, (0, {})], [*listeners[1:], stopping_at(0), stopping_at(0)], strict=True):
        if result.exit_code:
            assert result.status == "interrupted", result.error
            result = planexec.resume(cwd=world.repo, on_event=listener, **flags)

    assert result.status == "verified", result.error
    assert result.changed == ["one.txt", "plan.md", "three.txt", "two.txt"]
    assert [(name, world.read(name)) for name, _ in RIGHT.values()] == list(RIGHT.values())
    assert world.read("plan.md") == BOXED_PLAN.replace("[ ]", "[x]")
    assert [step.model for step in result.step_results][1] == SONNET
    assert {attempt.model.partition(":")[0] for attempt in result.attempts} <= {HAIKU, SONNET}


@pytest.mark.parametrize("flag", ["exec", "escalate"])
def test_a_mistyped_flag_leaves_the_run_as_it_was(world, flag):
    world.script(haiku=[PASS, Failure(401), FIX])
    world.handoff()
    assert planexec.resume(**{flag: "hiaku"}).status == "invalid"
    assert planexec.resume().status == "verified"


def test_an_answer_given_before_the_work_began_reaches_the_executor(world):
    world.script(haiku=[Failure(401), PASS, FIX])
    world.handoff()
    assert planexec.resume(answer="Use lower case.").status == "verified"
    assert "Use lower case." in world.to(HAIKU)[2].latest


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_a_run_stopped_during_a_steps_check_runs_it_again_and_pays_for_no_further_try(world, interruption):
    world.write({"slow.sh": "test -e checking || { touch checking; sleep 60; }\n"})
    world.write({"plan.md": headed_plan({2: "sh slow.sh"})})
    world.script(haiku=good())
    process = world.spawn(
        "handoff",
        "plan.md",
        "--exec",
        "haiku",
        "--allow",
        "Bash(grep *)",
        "--allow",
        "Bash(sh *)",
        "--verify",
        *OPTIONS["verify"],
    )
    wait_for((world.repo / "checking").exists)
    process.send_signal(interruption)
    process.communicate()

    result = planexec.resume()
    assert (result.status, tries(result)) == ("verified", [(1, "haiku"), (2, "haiku"), (3, "haiku")])
