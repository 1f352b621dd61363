"""Planning, approval and both ways of crossing over, judged by the requests that the API received."""

import shutil

import pytest
from world import FIX, HAIKU, OPUS, PASS, PLAN, SONNET, Person, agent, ask, bash, fixer

import planexec
from planexec import Change, Go, Revise, Save, events
from planexec.testing import call, say
from planexec.testing.actors import hand_in, plan_file, verdict

LOOK = bash("echo only-the-planner-saw-this")


def test_a_switch_keeps_the_session_and_is_quoted(world):
    world.user_settings(model="sonnet", effortLevel="low")
    settings = (world.home / ".claude/settings.json").read_bytes()
    world.script(opus=[LOOK, hand_in(PLAN)])
    result = world.run(via="switch")

    assert (result.status, result.via, result.changed) == ("verified", "switch", ["app.txt"])
    assert world.models == [OPUS, OPUS, HAIKU, HAIKU]
    assert len({request.session for request in world.api.requests}) == 1
    assert "only-the-planner-saw-this" in world.to(HAIKU)[0].text
    assert "hook additional context: You are now the executor" in world.to(HAIKU)[0].text
    [quote] = [event for event in world.latest.events() if isinstance(event, events.SwitchQuoted)]
    assert (quote.target, quote.cache_warm, quote.guessed) == (HAIKU, True, False)
    assert quote.usd == pytest.approx(quote.context_tokens * 0.125e-6, abs=1e-4)
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)
    assert (world.home / ".claude/settings.json").read_bytes() == settings
    assert world.git("status", "--porcelain") == " M app.txt\n"


def test_a_handoff_carries_the_task_and_the_plan_alone(world):
    world.script(opus=[LOOK, hand_in(PLAN)])
    result = world.run("Fix the app, please", via="handoff")

    assert (result.status, [phase.phase for phase in result.phases]) == (
        "verified",
        ["plan", "check", "execute", "verify"],
    )
    assert world.models == [OPUS, OPUS, HAIKU, HAIKU, HAIKU]
    assert len({request.session for request in world.to(HAIKU)}) == 1
    assert all("only-the-planner-saw-this" not in request.text for request in world.to(HAIKU))
    assert PLAN.strip() in world.to(HAIKU)[0].text
    assert "Fix the app, please" in world.to(HAIKU)[0].text
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_haiku_really_plans_and_a_dearer_executor_is_flagged(world):
    world.script(haiku=[hand_in(PLAN)], sonnet=[FIX])
    result = world.run(plan="Haiku", exec="sonnet")
    assert world.models == [HAIKU, SONNET, SONNET]
    assert [finding.code for finding in result.findings] == ["no-cheaper"]
    assert result.usd > result.planner_alone_usd


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"plan": "opus:max", "exec": "opus:low"}, [(OPUS, "max"), (OPUS, "low")]),
        ({"plan": "opus[1m]:high", "exec": "haiku"}, [(OPUS, "high"), (HAIKU, "medium")]),
        ({"plan": "opus:high", "via": "stay"}, [(OPUS, "high"), (OPUS, "high")]),
    ],
)
def test_each_phase_has_its_own_effort(world, options, expected):
    world.user_settings(env={"CLAUDE_CODE_EFFORT_LEVEL": "xhigh"})
    world.script(opus=[hand_in(PLAN), FIX])
    assert world.run(**options).status == "verified"
    assert [(r.model, r.body["output_config"]["effort"]) for r in world.api.requests[:2]] == expected
    assert "You are now the executor" in world.api.requests[1].latest


@pytest.mark.parametrize("via", ["switch", "handoff"])
def test_what_the_user_saved_is_what_executes(world, via):
    def edit(proposal):
        proposal.path.write_text(proposal.path.read_text().replace("the word fixed", "fixed, as edited"))
        return Go()

    world.script()
    assert world.run(via=via, approve=edit).status == "verified"
    assert "fixed, as edited" in world.to(HAIKU)[0].latest
    if via == "switch":
        assert "fixed, as edited" in (world.home / plan_file(world.to(OPUS)[0])).read_text()


def test_feedback_and_a_change_of_executor(world):
    world.script(opus=[hand_in(PLAN), hand_in(PLAN + "\nAnd be brief.\n")], sonnet=[FIX])
    person = Person(approve=[Revise("Shorter"), Change(exec="hiaku"), Change(exec="sonnet", via="switch"), Go()])
    result = world.run(user=person)

    assert (result.status, world.models) == ("verified", [OPUS, OPUS, SONNET, SONNET])
    assert "Shorter" in world.to(OPUS)[1].latest
    assert [proposal.executor for _, proposal in person.asked] == [HAIKU, HAIKU, HAIKU, SONNET]
    assert sorted(p.name for p in (world.repo / ".planexec/plans").iterdir()) == ["fix-app-2.md", "fix-app.md"]
    assert result.usd == pytest.approx(world.api.usd, rel=0.01)


@pytest.mark.parametrize("session_survives", [True, False])
def test_a_saved_plan_is_resumed_without_paying_for_it_again(world, session_survives):
    world.script()
    assert world.run(approve=lambda _: Save()).status == "planned"
    assert world.read("app.txt") == "broken\n"
    if not session_survives:
        shutil.rmtree(world.home / ".claude/projects")
    result = planexec.resume(yes=True)
    assert (result.status, result.via) == ("verified", "switch" if session_survives else "handoff")
    assert world.models.count(OPUS) == 1


def test_a_plan_written_in_one_clone_executes_in_another(world):
    world.script()
    assert planexec.plan("Fix the app", output="plans/fix.md").status == "planned"
    assert world.models == [OPUS]
    world.commit()
    clone = world.home / "clone"
    world.git("clone", "-q", ".", str(clone))
    result = planexec.handoff("plans/fix.md", cwd=clone, exec="haiku")
    assert (result.status, result.findings, (clone / "app.txt").read_text()) == ("unverified", [], "fixed\n")


def test_a_plan_never_replaces_a_file(world):
    world.write({"plans/fix.md": "Mine."})
    assert planexec.plan("Fix the app", output="plans/fix.md").status == "invalid"
    assert (world.read("plans/fix.md"), world.models) == ("Mine.", [])


@pytest.mark.parametrize(
    ("replies", "status", "requests"),
    [
        ([say("NOTHING TO DO: it works.")], "nothing_to_do", 1),
        ([hand_in("Nothing to do: it works.")], "nothing_to_do", 1),
        ([say("Hmm."), say("Well.")], "failed", 2),
        ([say("1. Edit app.txt\n- Nothing to do in the docs."), say("Well.")], "failed", 2),
    ],
)
def test_a_planner_without_a_plan(world, replies, status, requests):
    world.script(opus=replies)
    assert (world.run().status, world.models) == (status, [OPUS] * requests)


def test_questions_reach_a_person(world):
    world.script(opus=[ask(), hand_in(PLAN)], haiku=[ask("Which shade?"), FIX])
    assert world.run(user=Person(answer=[["blue"], ["navy"]])).status == "verified"
    assert "blue" in world.to(OPUS)[1].latest
    assert "navy" in world.to(HAIKU)[1].latest


def test_with_no_answer_the_planner_chooses_and_the_executor_stops(world):
    world.script(opus=[ask(), hand_in(PLAN)], haiku=[ask("Which shade?"), FIX])
    stopped = world.run(user=Person(answer=[None, None]))
    assert "assumption" in world.to(OPUS)[1].latest
    assert (stopped.exit_code, [asked.question for asked in stopped.questions]) == (3, ["Which shade?"])
    assert len(world.to(HAIKU)) == 1

    resumed = planexec.resume(answer="navy")
    assert (resumed.status, resumed.questions) == ("verified", [])
    assert "navy" in world.to(HAIKU)[1].latest


def test_the_readers_questions_go_back_to_the_planner(world):
    world.script(
        opus=[hand_in(PLAN), hand_in(PLAN + "\nIn lower case.\n")], haiku=[verdict(("1", "Which case?")), PASS, FIX]
    )
    assert world.run(via="handoff").status == "verified"
    first, second = world.to(HAIKU)[:2]
    assert "Which case?" in world.to(OPUS)[1].latest
    assert first.session != second.session
    assert "In lower case." in second.text


def test_repair_is_tried_twice_at_most(world):
    world.script(opus=hand_in(PLAN), haiku=lambda _: verdict(("1", "Which case?")))
    assert world.run(via="switch", check=True).exit_code == 3
    assert (world.models, world.read("app.txt")) == ([OPUS, HAIKU] * 3, "broken\n")


def test_auto_switches_after_all_when_its_handoff_does_not_pass(world):
    # With no discount for cached tokens, a long history makes the fee for a switch large.
    world.write({"planexec.toml": f"[models.{HAIKU}]\ninput = 50\noutput = 1\n", "big.txt": "some words here\n" * 1900})
    reading = call("Read", file_path=str(world.repo / "big.txt"))
    world.script(opus=[reading, *[hand_in(PLAN)] * 3], haiku=[*[verdict(("1", "Which?"))] * 3, FIX])
    result = world.run()
    assert [event.via for event in world.saw(events.Approved | events.Rerouted)] == ["handoff", "switch"]
    assert (result.status, result.via) == ("verified", "switch")


def test_a_context_that_does_not_fit_is_handed_off(world):
    world.write({"planexec.toml": f"[models.{HAIKU}]\nwindow = 7000\n"})
    world.script()
    assert world.run(via="switch").via == "handoff"
    assert "do not fit" in world.saw(events.Quoted)[0].quote.reason


def test_a_label_that_the_files_contradict_goes_back_to_the_planner(world):
    world.script(opus=[hand_in(PLAN.replace("app.txt", "apps.txt")), hand_in(PLAN)])
    assert world.run().status == "verified"
    assert "did you mean app.txt" in world.to(OPUS)[1].latest


@pytest.mark.parametrize("replies", [[verdict(("2", "Which database?"))], [say("Looks fine."), say("Really.")]])
def test_a_handoff_that_does_not_pass_writes_nothing(world, replies):
    world.script(haiku=[*replies, FIX])
    result = world.handoff(PLAN + "\nSee `docs/agreed.md`.\n")
    assert (result.exit_code, len(world.models), world.git("status", "--porcelain")) == (3, len(replies), "")
    assert "- docs/agreed.md" in world.to(HAIKU)[0].text


def test_answers_become_part_of_the_plan(world):
    world.script(haiku=[verdict(("1", "Which case?")), FIX])
    plan = PLAN + "See `apq.txt`.\n"
    result = world.handoff(plan, user=Person(remedy=["answer"], answer=[["lower"]]))
    assert (result.status, [finding.code for finding in result.findings]) == ("verified", ["near-miss"])
    assert "Answer: lower" in world.to(HAIKU)[1].latest
    assert "Answer: lower" in world.read(result.plan)
    assert (world.home / "plan.md").read_text() == plan


def test_an_edited_plan_gets_a_new_reader_and_the_user_may_overrule_it(world):
    def edit(plan, _questions):
        plan.write_text(PLAN + "\nIn lower case.\n")
        return "edited"

    world.script(haiku=[verdict(("1", "Which case?")), verdict(("1", "Sure?")), FIX])
    assert world.handoff(user=Person(remedy=[edit, "go"])).status == "verified"
    assert "In lower case." in world.to(HAIKU)[1].text


def test_check_reads_the_plan_and_stops(world):
    world.script()
    world.write({"plan.md": PLAN})
    assert planexec.check("plan.md", exec="haiku").status == "ok"
    assert (world.models, world.read("app.txt")) == ([HAIKU], "broken\n")


def test_subagents_run_on_the_scout_or_the_phases_model(world):
    world.user_settings(env={"CLAUDE_CODE_SUBAGENT_MODEL": "fable", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"})
    helpers = [agent(model="fable"), agent("general-purpose", model="fable", isolation="worktree")]
    world.script(opus=[*helpers, hand_in(PLAN)], sonnet=[*helpers, FIX])
    result = world.run(exec="sonnet", scout="haiku")
    assert [request.model for request in world.api.requests if request.is_subagent] == [HAIKU, HAIKU, HAIKU, SONNET]
    metered = sum(exchange.bill.usd for exchange in world.api.exchanges if not exchange.request.is_probe)
    assert result.usd == pytest.approx(metered, rel=0.001)
    assert len(world.git("branch").splitlines()) == 1


def test_every_session_gets_the_users_claude_md(world):
    world.write({"CLAUDE.md": "Always mind the gap."})
    world.script()
    assert world.run(via="handoff").status == "verified"
    assert all("mind the gap" in request.text for request in world.api.requests)


def test_the_users_skills_are_there_and_no_needless_tool_is(world):
    skill = "---\nname: tidy\ndescription: Tidies up\n---\nSweep twice."
    world.write({".claude/skills/tidy/SKILL.md": skill}, world.home)
    world.script(opus=[call("Skill", skill="tidy"), hand_in(PLAN)])
    assert world.run(via="handoff").status == "verified"
    assert "Sweep twice." in world.to(OPUS)[1].text
    assert "ToolSearch" not in world.to(OPUS)[0].tools
    assert "ExitPlanMode" not in world.to(HAIKU)[0].tools


def test_a_run_from_a_subfolder_of_no_repository(world):
    folder = world.home / "loose"
    world.write({"planexec.toml": 'exec = "haiku"\n', "app.txt": "broken\n", "deep/x": ""}, folder)
    world.script(haiku=fixer())
    assert world.run(cwd=folder / "deep").changed == ["app.txt"]


def test_an_edit_in_a_large_file_does_not_break_the_reader(world):
    world.write({"big.txt": "broken\n" + "filler line\n" * 200_000})
    path = str(world.repo / "big.txt")
    editing = [
        call("Read", file_path=path, limit=5),
        call("Edit", file_path=path, old_string="broken", new_string="ok"),
    ]
    world.script(haiku=[PASS, *editing, FIX])
    assert world.handoff().changed == ["app.txt", "big.txt"]


def test_a_run_in_the_home_folder_does_not_count_its_own_records(world):
    world.write({"app.txt": "broken\n"}, world.home)
    world.script()
    assert [path for path in world.run(cwd=world.home).changed if not path.startswith(".")] == ["app.txt"]
    assert not any("planexec" in path or ".claude/" in path for path in world.saw(events.Ended)[0].result.changed)
