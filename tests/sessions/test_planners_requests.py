import re

import pytest
from world import CHECK, FIX, HAIKU, OPUS, PASS, PLAN, Person, agent, bash, write

import planexec
from planexec.testing import Call, Failure, Reply, call, say
from planexec.testing.actors import hand_in, in_turn, plan_file, report, together

pytestmark = pytest.mark.slow


def write_plan(text):
    return lambda request: call("Write", file_path=plan_file(request), content=text)


def edit_plan(old, new, *, hands_in=True):
    """Do as the message says: read if it asks for that, edit the file that it names, and hand in."""

    def reply(request):
        path = re.findall(r"Edit (\S+\.md) where", request.text)[-1]
        calls = [Call("Edit", {"file_path": path, "old_string": old, "new_string": new})]
        if hands_in:
            calls.append(Call("ExitPlanMode", {}))
        if "after a Read" in request.latest:
            calls.insert(0, Call("Read", {"file_path": path, "limit": 1}))
        return Reply(calls=tuple(calls))

    return reply


def test_every_subagent_of_a_planner_runs_on_the_scout(world):
    skill = "---\nname: survey\ndescription: Looks around\ncontext: fork\nmodel: opus\n---\nLook around.\n"
    world.write({".claude/skills/survey/SKILL.md": skill}, world.home)
    agents = [agent(kind, model="opus") for kind in ("Plan", "general-purpose", "claude", "fork")]
    world.script(opus=[together(*agents), call("Skill", skill="survey"), hand_in(PLAN)])
    result = planexec.plan("Fix the app", exec="sonnet", scout="haiku")

    assert result.status == "planned"
    assert [request.model for request in world.api.requests if request.is_subagent] == [HAIKU] * 4
    assert "- Plan:" not in world.to(OPUS)[0].text


def test_a_planners_skill_costs_no_cache_and_leaves_the_executors_subagents_their_models(world):
    skill = "---\nname: survey\ndescription: Looks around\ncontext: fork\nmodel: opus\n---\nLook around.\n"
    world.write({".claude/skills/survey/SKILL.md": skill}, world.home)
    world.script(opus=[call("Skill", skill="survey"), write_plan(PLAN), agent("general-purpose"), agent(), FIX])
    result = world.run(exec="opus", scout="haiku", via="switch")

    assert result.status == "verified"
    assert [request.model for request in world.api.requests if request.is_subagent] == [HAIKU, OPUS, HAIKU]
    first, *later = [each.bill for each in world.api.exchanges if each.request in world.to(OPUS)]
    assert min(bill.cache_read for bill in later) >= first.prompt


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


def test_a_plan_whose_edit_has_failed_is_not_handed_in(world):
    world.script(opus=[write_plan(PLAN), edit_plan("word mended", "twice"), edit_plan("word fixed", "word twice")])
    result = world.run(user=Person(approve=[planexec.Revise("Say it twice."), planexec.Save()]))

    assert "word twice" in world.read(result.plan)


def test_a_revision_whose_edit_the_budget_drops_is_not_half_taken(world):
    def costly_last_edit(request):
        return Reply(calls=edit_plan("Mend it", "Mend it twice")(request).calls, thinking="Hm. " * 20_000)

    world.script(opus=[write_plan(PLAN), edit_plan("word fixed", "word twice", hands_in=False), costly_last_edit])
    result = world.run(user=Person(approve=[planexec.Revise("Say it twice.")]), budget=0.2)

    assert len(world.to(OPUS)) == 3
    assert "word twice" not in world.read(result.plan)


def test_an_old_plan_that_the_planner_failed_to_change_is_not_taken_for_its_own(world):
    world.write({".claude/plans/old.md": "# Something else\n"}, world.home)
    old = str(world.home / ".claude/plans/old.md")
    overwrite = together(call("Read", file_path=old), call("Write", file_path=old, content=PLAN))
    world.user_settings(permissions={"allow": ["Read"], "ask": ["Edit(~/.claude/plans/old.md)"]})
    world.script(opus=[together(write_plan(PLAN), bash("ls")), overwrite, call("ExitPlanMode")])
    result = planexec.plan("Fix the app", exec="haiku")

    assert PLAN in world.read(result.plan)


def test_an_amendment_that_is_not_handed_in_is_asked_for(world):
    amend = edit_plan("word fixed", "word fixed, in lower case", hands_in=False)
    blocked = report(1, "blocked", "In which case?")
    world.script(opus=[write_plan(PLAN), amend, say("I have amended it."), call("ExitPlanMode")], haiku=[blocked, FIX])
    result = world.run(via="switch")

    assert "in lower case" in world.read(result.plan)


def test_an_amendment_keeps_the_steps_in_a_plans_front_matter(world):
    todos = "---\ntodos:\n  - content: Mend app.txt\n    status: pending\n---\n"
    blocked = report(1, "blocked", "In which case?")
    world.script(opus=[edit_plan("word fixed", "word fixed, in lower case")], haiku=[PASS, blocked, FIX])
    world.write({"plan.md": f"{todos}# Fix the app\n\nWrite the word fixed in `app.txt`.\n"}, world.home)
    result = planexec.handoff(world.home / "plan.md", plan="opus", exec="haiku", verify=[CHECK])

    assert result.status == "verified"
    amended = world.read(result.plan)
    assert "in lower case" in amended
    assert "content: Mend app.txt" in amended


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
