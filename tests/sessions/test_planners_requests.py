import re

import pytest
from world import HAIKU, OPUS, PLAN, Person, agent, bash, write

import planexec
from planexec.testing import Call, Failure, Reply, call, say
from planexec.testing.actors import hand_in, in_turn, plan_file, report, together


def write_plan(text):
    return lambda request: call("Write", file_path=plan_file(request), content=text)


def edit_plan(old, new):
    """Do as the message says: read if it asks for that, edit the file that it names, and hand in."""

    def reply(request):
        path = re.findall(r"Edit (\S+\.md) where", request.latest)[0]
        calls = [Call("Edit", {"file_path": path, "old_string": old, "new_string": new}), Call("ExitPlanMode", {})]
        if "after a Read" in request.latest:
            calls.insert(0, Call("Read", {"file_path": path, "limit": 1}))
        return Reply(calls=tuple(calls))

    return reply


def test_every_subagent_of_a_planner_runs_on_the_scout(world):
    skill = "---\nname: survey\ndescription: Looks around\ncontext: fork\n---\nLook around.\n"
    world.write({".claude/skills/survey/SKILL.md": skill}, world.home)
    agents = [agent(kind, model="opus") for kind in ("Plan", "general-purpose", "claude", "fork")]
    world.script(opus=[together(*agents), call("Skill", skill="survey"), hand_in(PLAN)])
    result = planexec.plan("Fix the app", exec="sonnet", scout="haiku")

    assert result.status == "planned"
    assert [request.model for request in world.api.requests if request.is_subagent] == [HAIKU] * 4
    assert "- Plan:" not in world.to(OPUS)[0].text


def test_writing_the_whole_plan_hands_it_in_without_another_request(world):
    world.script(opus=[write_plan(PLAN)])
    result = world.run()

    assert result.status == "verified"
    assert len(world.to(OPUS)) == 1


def test_a_planner_that_goes_on_working_keeps_its_draft(world):
    outline = write_plan("# Fix the app\n\n## Context\nIt is broken.\n")
    with_a_look = together(write_plan(PLAN), bash("ls"))

    def polish(request):
        return call("Edit", file_path=plan_file(request), old_string="word fixed", new_string="word fixed, once")

    world.script(opus=[outline, with_a_look, polish, call("ExitPlanMode")])
    result = planexec.plan("Fix the app", exec="haiku")

    assert len(world.to(OPUS)) == 4
    assert "word fixed, once" in world.read(result.plan)


@pytest.mark.parametrize("session_is_lost", [False, True])
def test_a_revision_is_an_edit_of_the_plan_as_the_user_left_it(world, session_is_lost):
    def edit_and_send_back(proposal):
        proposal.path.write_text(proposal.path.read_text() + "\nMind the user's line.\n")
        return planexec.Revise("Say it twice.")

    world.script(opus=[write_plan(PLAN), edit_plan("the user's line", "the user's line, twice")])
    person = Person(approve=[edit_and_send_back, planexec.Save()])
    if session_is_lost:
        world.run(user=Person(approve=[planexec.Save()]))
        for transcript in (world.home / ".claude/projects").rglob("*.jsonl"):
            transcript.unlink()
        result = planexec.resume(user=person)
    else:
        result = world.run(user=person)

    assert result.status == "planned", result.error
    assert "Mind the user's line, twice." in world.read(result.plan)
    assert len(world.to(OPUS)) == 2


def test_a_revision_that_was_cut_short_is_made_on_resume_even_unattended(world):
    outage = Failure(401, "authentication_error")
    world.script(opus=[write_plan(PLAN), outage])
    stopped = world.run(user=Person(approve=[planexec.Revise("Say it twice.")]))
    assert stopped.status == "api_error"

    world.script(opus=[edit_plan("word fixed", "word fixed, twice")])
    resumed = planexec.resume(yes=True)

    assert "Say it twice." in world.to(OPUS)[-1].latest
    assert resumed.status == "verified"
    assert "word fixed, twice" in world.read(resumed.plan)


def test_with_nobody_to_answer_only_the_executor_can_ask_and_that_stops_the_run(world):
    question = call("mcp__planexec__ask_user", question="Which colour?")
    executor = in_turn(question, together(write("app.txt", "fixed\n"), report()), say("Done."))
    world.script(opus=[question, hand_in(PLAN)], haiku=executor)
    stopped = world.run(via="switch")

    assert "AskUserQuestion" not in world.to(OPUS)[0].tools
    assert stopped.status == "underspecified"
    assert [asked.question for asked in stopped.questions] == ["Which colour?"]
    assert len(world.to(OPUS)) == 2

    assert planexec.resume(answer="Blue").status == "verified"
    assert "Blue" in world.to(HAIKU)[1].latest
