"""What the user says to a run reaches the model, and lasts."""

import pytest
from stepwise import ONE, OPTIONS, PLAN, THREE, TWO, WRONG_TWO
from world import CHECK, FIX, HAIKU, OPUS, PASS, SONNET, Person, ask, bash, wait_for, write
from world import PLAN as ONE_STEP

import planexec
from planexec.testing import Stall, say
from planexec.testing.actors import hand_in, report

pytestmark = pytest.mark.slow

WORDS = "/not a command: leave @app.txt be"


def while_told(world, reply):
    """Return a reply during which the user says something, from another terminal."""

    def script(request):
        assert world.cli("tell", WORDS).returncode == 0
        return reply(request) if callable(reply) else reply

    return script


def test_words_go_with_the_next_request_and_only_once(world):
    world.script(haiku=[PASS, while_told(world, bash("ls")), FIX])
    assert world.handoff().status == "verified"
    assert [WORDS in request.latest for request in world.to(HAIKU)] == [False, False, True, False]


def test_a_fresh_session_and_a_stronger_model_get_them_too(world):
    world.script(haiku=[PASS, while_told(world, ONE), WRONG_TWO], sonnet=[TWO, THREE])
    world.handoff(PLAN, retries=0, escalate=["sonnet"], **OPTIONS)
    first_message = world.to(SONNET)[0].latest
    assert first_message.index("</plan>") < first_message.index(WORDS)


def test_words_during_the_last_response_get_a_turn_of_their_own(world):
    world.script(haiku=[PASS, FIX, while_told(world, say("Done.")), write("more.txt", "more\n")])
    result = world.handoff()
    assert WORDS in world.to(HAIKU)[3].latest
    assert (result.status, result.changed) == ("verified", ["app.txt", "more.txt"])


def test_words_during_the_planners_last_response_can_change_the_plan(world):
    world.script(opus=[while_told(world, hand_in(ONE_STEP)), hand_in(f"{ONE_STEP}\nAs you say.\n")])
    result = world.run()
    assert WORDS in world.to(OPUS)[1].latest
    assert "As you say." in world.read(result.plan)
    assert WORDS in world.to(HAIKU)[0].latest


def test_an_answer_on_resuming_is_in_every_later_session_with_its_question(world):
    world.script(haiku=[PASS, ask("Which colour?"), ONE, WRONG_TWO], sonnet=[TWO, THREE])
    assert world.handoff(PLAN, retries=0, escalate=["sonnet"], **OPTIONS).status == "underspecified"
    assert planexec.resume(answer="Teal").exit_code == 0
    assert "Which colour?\nTeal" in world.to(SONNET)[0].latest


def test_a_follow_up_knows_what_was_said_before(world):
    world.script(haiku=[PASS, while_told(world, FIX)], sonnet=[report(1, "not_needed")])
    world.handoff()
    planexec.follow("More", exec="sonnet")
    assert WORDS in world.to(SONNET)[0].latest


def test_stop_ends_a_run_that_can_be_resumed(world):
    world.write({"plan.md": ONE_STEP}, world.home)
    world.script(haiku=[PASS, Stall(), FIX])
    with world.spawn("handoff", world.home / "plan.md", "--exec", "haiku", "--verify", CHECK) as process:
        wait_for(lambda: len(world.api.requests) == 2)
        assert world.cli("show").stdout.startswith("running: execute 0/1 haiku")
        assert world.cli("stop").returncode == 0
        assert process.wait() == 130
    assert planexec.resume().status == "verified"


@pytest.mark.parametrize("words", [("tell", "Hello"), ("stop",)])
def test_a_run_that_has_ended_cannot_be_steered(world, words):
    world.script()
    world.handoff()
    done = world.cli(*words)
    assert done.returncode == 2
    assert "is not going" in done.stderr


def test_a_question_at_approval_costs_one_request_and_its_answer_is_shown(world):
    world.script(opus=[hand_in(ONE_STEP), say("Because it is simplest.")])
    person = Person(approve=[planexec.Revise("Why?"), planexec.Go()])
    world.run(user=person)
    assert person.asked[1][1].reply == "Because it is simplest."
    assert world.models.count(OPUS) == 2
