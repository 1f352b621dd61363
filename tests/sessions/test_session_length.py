"""When an executor's session gives way to a fresh one, on the real binary."""

import json
import os

import pytest
from psutil import process_iter
from world import HAIKU, OPUS, PASS, bash, is_cold_read, worker, write

import planexec
from planexec import events
from planexec.testing import Reply, call, say
from planexec.testing.actors import hand_in, in_turn, report, step_asked_for, together, workdir

pytestmark = pytest.mark.slow

NAMES = [f"part{number}.txt" for number in range(1, 7)]
PRICE_STEP = 100_000


def plan_for(world, names, content="todo\n", context=""):
    """Make the files, and return a plan with a step for each."""
    world.write(dict.fromkeys(names, content))
    steps = [f"## Step {number}\n- Modify: `{name}`\n" for number, name in enumerate(names, start=1)]
    return f"# Parts\n{context}\n" + "".join(steps)


def lines(tokens):
    """Return a file's content of about this size."""
    return ("word " * 15 + "\n") * (tokens // 20)


def at_length(tokens, script):
    """Return a script that thinks aloud for about this long before the calls of `script`."""

    def reply(request):
        return Reply("thinking aloud. " * (tokens // 4), together(script)(request).calls)

    return reply


def read_all(names):
    def reply(request):
        reads = [call("Read", file_path=str(workdir(request) / name)) for name in names]
        return together(*reads)(request)

    return reply


def finishing(names):
    """Return an executor that does each step in one response."""
    return worker({number: (name, "done\n") for number, name in enumerate(names, start=1)})


def sessions_of(world):
    """Return Haiku's requests, grouped by session."""
    grouped = {}
    for request in world.to(HAIKU):
        grouped.setdefault(request.session, []).append(request)
    return list(grouped.values())


def run_with_a_long_first_step(world):
    names = NAMES[:3]
    plan = plan_for(world, names)
    first_step = at_length(70_000, write(names[0], "done\n"))
    opening = in_turn(PASS, first_step, report(1, note="Mind the encoding."))
    rest = finishing(names)

    def executor(request):
        if len(world.to(HAIKU)) < 3:
            return opening(request)
        return rest(request)

    world.script(haiku=executor)
    return world.handoff(plan, verify=["true"])


def test_a_fresh_session_gets_the_plan_the_finished_steps_and_their_notes(world):
    result = run_with_a_long_first_step(world)
    assert result.changed == NAMES[:3]
    _, fresh = sessions_of(world)
    opening = fresh[0]
    assert "- Modify: `part3.txt`" in opening.text
    assert "not to be repeated: 1." in opening.text
    assert "Note on 1: Mind the encoding." in opening.text
    assert step_asked_for(opening) == 2
    assert "thinking aloud" not in opening.text


def test_a_session_that_was_ended_at_a_boundary_makes_no_further_request(world):
    run_with_a_long_first_step(world)
    ended, _ = sessions_of(world)
    assert len(ended) == 3  # the verdict, the edit and the report


def test_the_receipt_of_several_sessions_agrees_with_the_meter(world):
    result = run_with_a_long_first_step(world)
    assert len(world.saw(events.SessionEnded)) == 1
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_no_call_runs_in_a_session_after_it_was_ended(world):
    """Calls behind a report keep the session going, so it ends at the next report and not among them."""
    names = NAMES[:4]
    plan = plan_for(world, names)
    with_queued_calls = together(report(1), write(names[1], "done\n"))
    first = in_turn(
        PASS, at_length(70_000, write(names[0], "done\n")), with_queued_calls, report(2), bash("touch late")
    )
    rest = finishing(names)

    def executor(request):
        if "not to be repeated" in request.text:
            return rest(request)
        return first(request)

    world.script(haiku=executor)
    result = world.handoff(plan, verify=["true"])
    assert result.changed == names
    _, fresh = sessions_of(world)
    assert "not to be repeated: 1, 2." in fresh[0].text


def test_small_steps_share_one_session(world):
    world.script(haiku=finishing(NAMES))
    result = world.handoff(plan_for(world, NAMES), verify=["true"])
    assert result.changed == NAMES
    assert len(sessions_of(world)) == 1


def test_steps_that_were_done_at_once_are_reported_in_the_same_session(world):
    plan = plan_for(world, NAMES, lines(2_000))
    writes = [write(name, lines(2_001) + "done\n") for name in NAMES]
    reports = [report(number) for number in range(1, 7)]
    world.script(haiku=[PASS, at_length(30_000, together(*writes)), *reports])
    result = world.handoff(plan, verify=["true"])
    assert result.changed == NAMES
    assert len(sessions_of(world)) == 1


def run_after_reading_cold(world, plan, names, files_read):
    rest = finishing(names)

    def executor(request):
        if is_cold_read(request) and not request.calls:
            return read_all(files_read)(request)
        return rest(request)

    world.script(haiku=executor)
    result = world.handoff(plan, verify=["true"])
    assert result.changed == names


def test_a_cold_read_that_filled_the_context_is_followed_by_a_fresh_session(world):
    plan = plan_for(world, NAMES, lines(14_000))
    run_after_reading_cold(world, plan, NAMES, files_read=NAMES)
    reader, fresh, *_ = sessions_of(world)
    assert all(is_cold_read(request) for request in reader)
    assert step_asked_for(fresh[0]) == 1
    assert "word word" not in fresh[0].text


def test_a_cold_reader_that_holds_what_every_step_needs_goes_on(world):
    guides = ["style.md", "api.md", "terms.md"]
    world.write(dict.fromkeys(guides, lines(15_000)))
    plan = plan_for(world, NAMES, context="Read `style.md`, `api.md` and `terms.md` first.")
    run_after_reading_cold(world, plan, NAMES, files_read=guides)
    assert len(sessions_of(world)) == 1


def test_files_that_no_step_names_count_as_needed_by_the_next(world):
    guides = ["style.md", "api.md", "terms.md"]
    world.write(dict.fromkeys(guides, lines(15_000)))
    run_after_reading_cold(world, plan_for(world, NAMES), NAMES, files_read=guides)
    assert len(sessions_of(world)) == 1


def run_after_a_long_survey(world, haiku=None, **options):
    surveyed = ["one.md", "two.md", "three.md"]
    world.write(dict.fromkeys(surveyed, lines(15_000)))
    names = NAMES[:2]
    world.script(opus=[read_all(surveyed), hand_in(plan_for(world, names))], haiku=haiku or finishing(names))
    return world.run(via="switch", verify=["true"], **options)


def test_what_only_the_planner_needed_is_left_behind_after_the_first_step(world):
    result = run_after_a_long_survey(world, exec="haiku:low")
    switched, fresh = sessions_of(world)
    assert step_asked_for(fresh[0]) == 2
    assert "word word" not in fresh[0].text
    assert "plan mode" not in fresh[0].text.lower()
    assert fresh[0].body["output_config"]["effort"] == switched[0].body["output_config"]["effort"] == "low"
    assert (result.changed, result.denials) == (NAMES[:2], [])
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


@pytest.mark.parametrize(("budget", "second_start"), [(None, "clear"), (5, "startup")])
def test_a_fresh_session_needs_a_process_of_its_own_only_under_a_budget(world, budget, second_start):
    starts = world.home / "starts"
    hook = {"type": "command", "command": f"(cat; echo) >> {starts}"}
    world.user_settings(hooks={"SessionStart": [{"hooks": [hook]}]})
    run_after_a_long_survey(world, budget=budget)
    assert [json.loads(line)["source"] for line in starts.read_text().split("\n") if line] == ["startup", second_start]


def test_a_session_that_started_over_can_be_resumed(world):
    work = finishing(NAMES[:2])
    question = call("mcp__planexec__ask_user", question="Which colour?")
    stopped = run_after_a_long_survey(
        world, lambda request: question if step_asked_for(request) == 2 else work(request)
    )
    assert stopped.status == "underspecified"

    world.script(haiku=work)
    result = planexec.resume(answer="Red.")
    assert result.changed == NAMES[:2]
    assert len(sessions_of(world)) == 2
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_the_cold_reader_of_a_one_step_plan_goes_on(world):
    world.write({"unnamed1.txt": lines(20_000), "unnamed2.txt": lines(20_000)})
    plan = plan_for(world, NAMES[:1])
    run_after_reading_cold(world, plan, NAMES[:1], files_read=["unnamed1.txt", "unnamed2.txt"])
    assert len(sessions_of(world)) == 1


def run_one_long_step(world, *, on_a_retry=False, when_asked_for_a_note=None):
    """Run a step of six files, each of which adds 30,000 tokens to the context."""
    world.write(dict.fromkeys(NAMES, "todo\n"))
    files = "".join(f"- Modify: `{name}`\n" for name in NAMES)
    check = f"grep -q done {NAMES[-1]}"
    plan = f"# Parts\n\n## Steps\n### 1. Finish them\n{files}- Check: `{check}`\n"

    def executor(request):
        if on_a_retry and not world.to(HAIKU):
            return report(1)
        if "Call no tool" in request.latest:
            return when_asked_for_a_note or say("Mind the encoding.")
        pending = [name for name in NAMES if world.read(name) == "todo\n"]
        if pending:
            return at_length(30_000, write(pending[0], "done\n"))(request)
        if step_asked_for(request):
            return report(1)
        return say("Done.")

    world.script(opus=[hand_in(plan)], haiku=executor)
    return world.run(via="switch", verify=[check])


def test_a_handover_note_that_comes_as_thinking_is_passed_on(world):
    run_one_long_step(world, when_asked_for_a_note=Reply("That is my note.", thinking="Mind the encoding."))
    _, fresh, *_ = sessions_of(world)
    assert "Mind the encoding." in fresh[0].text


@pytest.mark.parametrize("on_a_retry", [False, True])
def test_a_long_step_is_handed_over_before_the_price_step(world, on_a_retry):
    result = run_one_long_step(world, on_a_retry=on_a_retry)
    assert result.status == "verified"
    assert result.changed == NAMES
    assert len(world.saw(events.Retried)) == int(on_a_retry)

    first, fresh, *_ = sessions_of(world)
    assert first[0].session == world.to(OPUS)[0].session
    assert "Mind the encoding." in fresh[0].text
    assert "+done" in fresh[0].text
    dear_requests = [exchange for exchange in world.api.exchanges if exchange.bill.prompt > PRICE_STEP]
    assert len(dear_requests) <= 1
    assert result.usd == pytest.approx(world.api.usd, rel=0.001)


def test_a_session_that_was_told_to_hand_over_can_call_no_more_tools(world):
    disobedient = Reply("Mind the encoding.", (*bash("touch late").calls, *report(1).calls))
    result = run_one_long_step(world, when_asked_for_a_note=disobedient)
    assert not (world.repo / "late").exists()
    assert result.changed == NAMES

    first, fresh, *_ = sessions_of(world)
    assert "Call no tool" in first[-1].latest
    assert "Mind the encoding." in fresh[0].text
    assert step_asked_for(fresh[0]) == 1


@pytest.mark.parametrize("settings", [{}, {"permissions": "bypass"}, {"sandbox": False, "allow": ["Bash"]}])
def test_what_a_session_left_running_ends_with_it(world, sandbox_works, settings):
    marker = f"sleep 41.{os.getpid()}"
    work = finishing(NAMES[:2])
    seen = {}

    def haiku(request):
        is_running = any(marker in " ".join(process.info["cmdline"] or ()) for process in process_iter(["cmdline"]))
        if not seen:
            seen["before"] = is_running
            return bash(f"(nohup {marker} >/dev/null 2>&1 &)")
        seen[step_asked_for(request) or "end"] = is_running
        return work(request)

    run_after_a_long_survey(world, haiku, **settings)
    assert (seen[1], seen[2]) == (True, False)
