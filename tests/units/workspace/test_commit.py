"""`commit`, on real repositories and runs with no model."""

import shutil
from contextlib import suppress

import pytest
from msgspec.structs import replace
from stored_run import StoredRun, contents
from world import wait_for

from planexec import committing, events
from planexec.changes import FileChange, Version
from planexec.config.schema import Settings
from planexec.errors import Status, Stop
from planexec.project import Project
from planexec.results import Doubt, Ruling
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.runs import Runs
from planexec.work import ScopedStep
from planexec.workspace.attribution import Listing

LINES = "a\nb\nc\nd\ne\n"


@pytest.fixture
def run(world):
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@localhost")
    world.write({"lines.txt": LINES})
    world.commit()
    made = StoredRun(world.repo)
    made.folder.plan.write_text("# Fix the app\n")
    return made


def commit(run, **options):
    return committing.commit(Runs(Project(run.root)), run.folder, **options)


def follow_up(parent, task):
    child = StoredRun(parent.root)
    child.folder.journal.unlink()
    started = events.Started(
        run=child.folder.id,
        kind="run",
        task=task,
        workdir=str(parent.root),
        settings=Settings(),
        parent=parent.folder.id,
    )
    child.folder.append(started)
    child.resume()
    return child


def edit(run, old, new):
    run.write("lines.txt", (run.root / "lines.txt").read_text().replace(old, new))


def edit_by_hand(world, old, new):
    world.write({"lines.txt": world.read("lines.txt").replace(old, new)})


def hook(world, name, script):
    world.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (world.repo / ".git/hooks" / name).chmod(0o755)


def state(world):
    head = (world.repo / ".git/HEAD").read_text()
    return head, world.git("for-each-ref"), world.git("ls-files", "--stage"), contents(world.repo)


def assert_refused(world, run, reason, **options):
    before = state(world)
    with pytest.raises(Stop, match=reason):
        commit(run, **options)
    assert state(world) == before


def status(world):
    return world.git("status", "--porcelain").splitlines()


def scope(run, *titles):
    steps = [ScopedStep(number, title, title, "", "open") for number, title in enumerate(titles, 1)]
    run.workspace.record(events.Scoped(tuple(steps)))


def pass_step(run, number):
    run.workspace.record(events.StepDone(number, run.workspace.ledger.checkpoint))


def test_what_the_user_staged_stays_staged(world, run):
    world.write({"staged.txt": "mine\n", "untracked.txt": "mine\n"})
    world.git("add", "staged.txt")
    run.write("app.txt", "fixed\n")
    [made] = commit(run).commits
    assert made.paths == ["app.txt"]
    assert made.subject == "Fix the app"
    assert status(world) == ["A  staged.txt", "?? untracked.txt"]


def test_edits_before_during_and_after_the_run_stay_uncommitted(world, run):
    edit_by_hand(world, "a", "before")
    edit(run, "b\n", "B\n")
    edit_by_hand(world, "c\n", "mid\n")
    edit(run, "\nd\n", "\nD\n")
    edit_by_hand(world, "\ne\n", "\nafter\n")
    commit(run)
    assert world.git("show", "HEAD:lines.txt") == "a\nB\nc\nD\ne\n"
    assert world.read("lines.txt") == "before\nB\nmid\nD\nafter\n"
    assert status(world) == [" M lines.txt"]


def test_a_staged_edit_in_the_same_file_stays_staged(world, run):
    edit_by_hand(world, "a", "mine")
    world.git("add", "lines.txt")
    edit(run, "d", "D")
    commit(run)
    assert world.git("show", "HEAD:lines.txt") == "a\nb\nc\nD\ne\n"
    assert status(world) == ["M  lines.txt"]


def test_the_runs_work_may_be_staged_already(world, run):
    run.write("new.txt", "new\n")
    world.git("add", "-A")
    commit(run)
    assert status(world) == []


def test_a_change_to_an_uncommitted_line_is_refused(world, run):
    edit_by_hand(world, "a", "mine")
    edit(run, "mine", "the run's")
    assert_refused(world, run, "cannot be separated.*lines.txt")


def test_a_change_to_an_untracked_file_is_refused(world, run):
    world.write({"notes.txt": "mine\n"})
    run.write("notes.txt", "mine\nmore\n")
    assert_refused(world, run, "cannot be separated.*notes.txt")


def test_a_staged_version_that_conflicts_is_refused(world, run):
    edit_by_hand(world, "a", "staged")
    world.git("add", "lines.txt")
    world.write({"lines.txt": LINES})
    edit(run, "a", "A")
    assert_refused(world, run, "staged changes to the same lines")


def test_every_kind_of_change_is_committed(world, run):
    with run.command():
        (world.repo / "app.txt").unlink()
        (world.repo / "lines.txt").chmod(0o755)
        (world.repo / "link").symlink_to("lines.txt")
        world.write({"app.txt/inner": b"\0\1", ":odd\n*": "x", "café": ""})
    commit(run)
    assert status(world) == []


def test_ignored_files_are_left_out(world, run):
    run.write("app.txt", "fixed\n")
    run.write(".env", "SECRET=2\n")
    with run.command():
        world.write({"build/out": "x"})
    outcome = commit(run)
    assert outcome.commits[0].paths == ["app.txt"]
    assert outcome.left_out == {".env": "ignored by git"}


def test_a_file_that_the_user_took_back_is_not_committed(world, run):
    run.write("app.txt", "fixed\n")
    run.write("unwanted.txt", "x\n")
    (world.repo / "unwanted.txt").unlink()
    assert commit(run).commits[0].paths == ["app.txt"]


def test_line_ends_are_converted(world, run):
    world.write({".gitattributes": "*.txt text eol=crlf\n", "lines.txt": LINES.replace("\n", "\r\n")})
    world.commit()
    world.write({"lines.txt": "mine\r\nb\r\nc\r\nd\r\ne\r\n"})
    run.write("lines.txt", "mine\r\nb\r\nc\r\nD\r\ne\r\n")
    commit(run)
    assert world.git("cat-file", "-s", "HEAD:lines.txt").strip() == str(len(LINES))
    assert world.git("show", "HEAD:lines.txt") == "a\nb\nc\nD\ne\n"


def test_a_clean_filter_applies(world, run):
    world.git("config", "filter.upper.clean", "tr a-z A-Z")
    world.write({".gitattributes": "*.up filter=upper\n"})
    run.write("new.up", "quiet\n")
    commit(run)
    assert world.git("show", "HEAD:new.up") == "QUIET\n"


def test_a_second_commit_has_nothing_to_do(world, run):
    edit_by_hand(world, "a", "mine")
    edit(run, "b", "B")
    commit(run)
    assert_refused(world, run, "nothing to commit")


def test_a_commit_that_was_reset_can_be_made_again(world, run):
    run.write("app.txt", "fixed\n")
    commit(run)
    world.git("reset", "HEAD^")
    assert commit(run).commits[0].paths == ["app.txt"]


def test_follow_ups_are_in_the_same_commit(world, run):
    edit(run, "a", "A")
    child = follow_up(run, "Also mend b")
    edit(child, "b", "B")
    commit(child)
    assert world.git("log", "-1", "--format=%B").startswith("Fix the app\n\n- Also mend b\n\nPlanexec-Run: ")
    assert status(world) == []


def test_a_follow_up_after_a_commit_is_committed_alone(world, run):
    edit(run, "a", "A")
    commit(run)
    edit_by_hand(world, "A", "mended")
    world.commit()
    edit_by_hand(world, "c", "mine")
    child = follow_up(run, "Also mend b")
    edit(child, "b", "B")
    assert commit(child).commits[0].subject == "Also mend b"
    assert world.git("show", "HEAD:lines.txt") == "mended\nB\nc\nd\ne\n"


def test_an_undone_run_is_refused(world, run):
    run.write("app.txt", "fixed\n")
    run.undo()
    assert_refused(world, run, "was undone")


def test_a_running_run_is_refused(world, run):
    run.write("app.txt", "fixed\n")
    with locks.hold_run(run.folder.path):
        assert_refused(world, run, "is in use")


def test_inherited_work_is_committed(world, run):
    blobs = run.workspace.blobs
    world.write({"earlier.txt": "earlier\n"})
    inherited = FileChange("earlier.txt", None, blobs.add_file("earlier.txt"))
    run.workspace.record(events.Continued("earlier", (), (), (inherited,)))
    run.write("app.txt", "fixed\n")
    assert commit(run).commits[0].paths == ["app.txt", "earlier.txt"]


def test_ticks_in_an_untracked_plan_are_left_out(world, run):
    world.write({"plan.md": "- [ ] One\n"})
    run.workspace.record(events.PlanSaved("plan.md"))
    run.write("app.txt", "fixed\n")
    run.workspace.tick_plan("plan.md", lambda _: b"- [x] One\n")
    assert list(commit(run).left_out) == ["plan.md"]


def test_a_worktree_run_points_to_its_branch(world, run):
    run.workspace.record(events.WorktreeMade(str(world.home), "planexec/fix", ()))
    assert_refused(world, run, "committed on planexec/fix")


def test_an_applied_run_commits_what_was_applied(world, run):
    run.workspace.record(events.WorktreeMade(str(world.home), "planexec/fix", ()))
    world.write({"new.txt": "new\n"})
    change = FileChange("new.txt", None, Version(0o100644, run.workspace.blobs.add(b"new\n")))
    run.workspace.record(events.Applied(True, (change,)))
    assert commit(run).commits[0].paths == ["new.txt"]


@pytest.mark.parametrize("branch", [None, "topic"])
def test_a_hook_that_refuses_changes_nothing(world, run, branch):
    run.write("app.txt", "fixed\n")
    hook(world, "pre-commit", "echo No thanks; exit 1")
    assert_refused(world, run, "No thanks", branch=branch)


def test_signing_that_fails_changes_nothing(world, run):
    run.write("app.txt", "fixed\n")
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", "false")
    assert_refused(world, run, "sign")


def test_a_missing_identity_changes_nothing(world, run):
    run.write("app.txt", "fixed\n")
    world.git("config", "--unset", "user.email")
    world.git("config", "user.useConfigOnly", "true")
    assert_refused(world, run, "who you are")


def test_a_locked_index_changes_nothing(world, run):
    run.write("app.txt", "fixed\n")
    (world.repo / ".git/index.lock").touch()
    assert_refused(world, run, "index.lock")


def test_a_hook_may_rewrite_and_stage_the_runs_files(world, run):
    run.write("app.txt", "fixed\n")
    hook(world, "pre-commit", "echo formatted > app.txt; git add app.txt")
    commit(run)
    assert world.git("show", "HEAD:app.txt") == "formatted\n"
    assert status(world) == []


def test_what_a_refusing_formatter_wrote_is_committed_next_time(world, run):
    run.write("app.txt", "fixed\n")
    hook(world, "pre-commit", "git show :app.txt | grep -q formatted || { echo formatted > app.txt; exit 1; }")
    with pytest.raises(Stop, match="A hook rewrote app"):
        commit(run)
    commit(run)
    assert world.git("show", "HEAD:app.txt") == "formatted\n"


def test_a_hook_cannot_commit_the_users_edits(world, run):
    edit_by_hand(world, "a", "mine")
    edit(run, "d", "D")
    hook(world, "pre-commit", "git add lines.txt")
    assert_refused(world, run, "a hook staged your own changes")


def test_a_merge_in_progress_is_refused(world, run):
    run.write("app.txt", "fixed\n")
    world.write({".git/MERGE_HEAD": world.git("rev-parse", "HEAD")})
    assert_refused(world, run, "merge is in progress")


def test_a_detached_head_needs_a_branch(world, run):
    run.write("app.txt", "fixed\n")
    world.git("checkout", "--detach")
    assert_refused(world, run, "detached")


def test_a_new_branch_leaves_the_old_one(world, run):
    run.write("app.txt", "fixed\n")
    old = world.git("branch", "--show-current").strip()
    commit(run, branch="topic", message="Mine")
    assert world.git("branch", "--show-current") == "topic\n"
    assert world.git("log", "--format=%s", f"{old}..topic") == "Mine\n"


@pytest.mark.parametrize(("name", "reason"), [("taken", "exists"), ("-x", "valid"), ("", "valid"), ("a b", "valid")])
def test_a_bad_branch_is_refused(world, run, name, reason):
    run.write("app.txt", "fixed\n")
    world.git("branch", "taken")
    assert_refused(world, run, reason, branch=name)


def test_the_first_commit_of_a_repository(world, run):
    world.git("checkout", "--orphan", "unborn")
    run.write("new.txt", "new\n")
    commit(run)
    assert world.git("ls-tree", "--name-only", "HEAD") == "new.txt\n"
    assert "A  app.txt" in status(world)


def test_a_folder_without_git_is_refused(world):
    shutil.rmtree(world.repo / ".git")
    with pytest.raises(Stop, match="not a git repository"):
        commit(StoredRun(world.repo))


def test_steps_that_share_a_checkpoint_share_a_commit(world, run):
    world.write({"plan.md": "- [ ] One\n"})
    world.commit()
    scope(run, "One", "Two", "Three")
    edit(run, "a", "A")
    pass_step(run, 1)
    run.workspace.tick_plan("plan.md", lambda _: b"- [x] One\n")
    edit(run, "b", "B")
    pass_step(run, 2)
    pass_step(run, 3)
    run.write("app.txt", "fixed\n")
    made = [(each.subject, each.paths) for each in commit(run, per_step=True).commits]
    assert made == [("One", ["lines.txt", "plan.md"]), ("Two; Three", ["lines.txt"]), ("Fix the app", ["app.txt"])]


def test_a_step_that_was_rolled_back_is_in_no_commit(world, run):
    scope(run, "One")
    run.write("wrong.txt", "wrong\n")
    edit(run, "a", "wrong")
    pass_step(run, 1)
    run.workspace.record(events.Restarted((1,), 0))
    run.workspace.roll_back(0)
    edit(run, "a", "A")
    pass_step(run, 1)
    assert [each.paths for each in commit(run, per_step=True).commits] == [["lines.txt"]]


def test_a_refused_step_takes_the_earlier_commits_back(world, run):
    scope(run, "One", "Two")
    edit(run, "a", "A")
    pass_step(run, 1)
    edit(run, "b", "B")
    pass_step(run, 2)
    hook(world, "commit-msg", '! grep Two "$1"')
    assert_refused(world, run, "refused", per_step=True)


def test_a_long_title_is_kept_in_the_body(world, run):
    title = "Mend " + "the thing and " * 8 + "the end"
    run.folder.plan.write_text(f"# {title}\n")
    subject, body, _ = committing.message.commit_message([Journal(run.folder)], "passed").split("\n\n")
    assert len(subject) <= 72
    assert body.split() == title.split()


def test_staging_a_run_does_not_hold_up_its_follow_up(world, run):
    edit(run, "a", "first")
    world.git("add", "-A")
    child = follow_up(run, "Again")
    edit(child, "first", "second")
    commit(child)
    assert status(world) == []


def test_a_commit_made_meanwhile_is_not_taken_back(world, run):
    run.write("app.txt", "fixed\n")
    hook(world, "pre-commit", 'git update-ref HEAD "$(git commit-tree -p HEAD -m Theirs HEAD^{tree})"')
    with pytest.raises(Stop, match="moved HEAD"):
        commit(run)
    assert world.git("log", "-1", "--format=%s") == "Theirs\n"


def test_a_kill_just_after_the_commit_leaves_nothing_staged(world, run):
    run.write("app.txt", "fixed\n")
    world.write({".git/hooks/post-commit": "#!/bin/sh\ntouch ../committed; sleep 2\n"})
    (world.repo / ".git/hooks/post-commit").chmod(0o755)
    process = world.spawn("commit")
    wait_for((world.repo.parent / "committed").exists)
    process.kill()
    process.communicate()
    assert world.git("show", "HEAD:app.txt") == "fixed\n"
    assert world.git("status", "--porcelain") == ""


def end(run, status, **details):
    run.workspace.record_as_passed()
    run.workspace.record(events.Weighed(None, details.get("doubts", ()), details.get("ruling")))
    run.workspace.record(events.Ended(replace(Journal(run.folder).result, status=status)))


def trailer(world, key):
    return world.git("log", "-1", f"--format=%(trailers:key={key},valueonly)").strip()


@pytest.fixture
def with_a_key_file(world, run):
    run.listing = Listing(frozenset(["app.txt"]))
    with run.command():
        world.write({"app.txt": "fixed\n", "service-account.json": "{}\n"})
    end(run, Status.VERIFIED)


def test_an_unclaimed_file_is_refused_where_nobody_can_be_asked(world, run, with_a_key_file):
    assert_refused(world, run, r"service-account\.json.*--all.*--no-all")


@pytest.mark.parametrize("answer", [{"take_all": False}, {"ask": lambda _: False}])
def test_an_unclaimed_file_can_be_left_out(world, run, with_a_key_file, answer):
    assert commit(run, **answer).left_out == {"service-account.json": "unclaimed"}
    assert status(world) == ["?? service-account.json"]
    assert trailer(world, "Planexec-Status") == "edited"


@pytest.mark.parametrize("answer", [{"take_all": True}, {"ask": lambda _: True}])
def test_an_unclaimed_file_can_be_taken(world, run, with_a_key_file, answer):
    commit(run, **answer)
    assert status(world) == []
    assert trailer(world, "Planexec-Status") == "verified"


@pytest.mark.parametrize("rule", [None, "*.json\n"], ids=["removed", "ignored"])
def test_an_unclaimed_file_that_the_user_has_dealt_with_holds_nothing_up(world, run, with_a_key_file, rule):
    if rule:
        world.write({".git/info/exclude": rule})
    else:
        (world.repo / "service-account.json").unlink()
    outcome = commit(run)
    assert outcome.commits[0].paths == ["app.txt"]
    assert outcome.commit_status == ("verified" if rule else "edited")


def test_an_unclaimed_file_that_was_left_out_can_be_committed_later(world, run, with_a_key_file):
    commit(run, take_all=False)
    assert_refused(world, run, "service-account")
    assert commit(run, take_all=True).commits[0].paths == ["service-account.json"]


def test_all_takes_a_file_whose_changes_cannot_be_separated(world, run):
    edit_by_hand(world, "a", "mine")
    edit(run, "mine", "the run's")
    assert_refused(world, run, "cannot be separated", take_all=False)
    commit(run, take_all=True)
    assert status(world) == []


@pytest.fixture(params=["a\nB\nc\nd\nTOKEN\ne\n", "a\nB\nTOKEN\nc\nd\ne\n"], ids=["a hunk", "part of one"])
def with_a_token(request, run):
    scope(run, "One", "Two")
    run.write("lines.txt", request.param)
    pass_step(run, 1)
    edit(run, "a\n", "A\n")
    pass_step(run, 2)


def test_lines_that_the_user_has_changed_since_are_refused(world, run, with_a_token):
    end(run, Status.VERIFIED)
    edit_by_hand(world, "TOKEN\n", "")
    assert_refused(world, run, r"you have changed.*lines\.txt")


@pytest.mark.parametrize("per_step", [False, True])
def test_all_takes_them_from_disk(world, run, with_a_token, per_step):
    end(run, Status.VERIFIED)
    edit_by_hand(world, "TOKEN\n", "")
    commit(run, take_all=True, per_step=per_step)
    assert "TOKEN" not in world.git("log", "-p")
    assert (status(world), trailer(world, "Planexec-Status")) == ([], "edited")


def test_no_all_takes_them_as_they_passed(world, run, with_a_token):
    end(run, Status.VERIFIED)
    edit_by_hand(world, "TOKEN\n", "")
    commit(run, take_all=False)
    assert "TOKEN" in world.git("show", "HEAD:lines.txt")
    assert trailer(world, "Planexec-Status") == "verified"


@pytest.mark.parametrize("goes_on", [False, True])
def test_lines_that_the_user_took_out_before_the_checks_are_in_no_commit(world, run, with_a_token, goes_on):
    edit_by_hand(world, "TOKEN\n", "")
    if goes_on:
        edit(run, "e\n", "E\n")
    end(run, Status.VERIFIED)
    commit(run, per_step=True)
    assert "TOKEN" not in world.git("log", "-p")
    assert (status(world), trailer(world, "Planexec-Status")) == ([], "verified")


def test_a_commit_without_a_file_that_passed_is_edited(world, run):
    run.write("app.txt", "fixed\n")
    run.write("needed.txt", "x\n")
    end(run, Status.VERIFIED)
    (world.repo / "needed.txt").unlink()
    assert commit(run).commit_status == "edited"


NO_EVIDENCE = (Doubt("nothing_fails", ""),)
FOLLOW_UPS = {
    "a renaming": ({}, {}, "verified"),
    "a further test": ({"test_app.py": "strict\nmore\n"}, {}, "verified"),
    "a weaker test": ({"test_app.py": "lax\n"}, {}, "passed"),
    "a judged test": ({}, {"ruling": Ruling((), "", "planner", True, "")}, "passed"),
    "another doubt": ({}, {"doubts": (Doubt("old_tests_untried", ""),)}, "passed"),
}


@pytest.mark.parametrize(("files", "details", "expected"), FOLLOW_UPS.values(), ids=FOLLOW_UPS)
def test_a_follow_up_that_leaves_the_tests_intact_keeps_the_commit_verified(world, run, files, details, expected):
    run.write("test_app.py", "strict\n")
    end(run, Status.VERIFIED)
    child = follow_up(run, "Rename it")
    for name, text in {"app.txt": "renamed\n", **files}.items():
        child.write(name, text)
    end(child, Status.PASSED, **{"doubts": NO_EVIDENCE, **details})
    assert commit(child).run_status == "passed"
    assert trailer(world, "Planexec-Status") == expected


@pytest.mark.parametrize(("option", "flag"), [("--skip-worktree", "S"), ("--assume-unchanged", "h")])
def test_the_marks_in_the_index_stay(world, run, option, flag):
    world.git("update-index", option, "lines.txt")
    edit_by_hand(world, "a", "local")
    edit(run, "d", "D")
    commit(run)
    assert world.git("show", "HEAD:lines.txt") == "a\nb\nc\nD\ne\n"
    assert world.git("ls-files", "-v", "lines.txt") == f"{flag} lines.txt\n"


def test_the_users_message_keeps_the_trailers(world, run):
    run.write("app.txt", "fixed\n")
    commit(run, message="fix: mend the app\n\nRefs: 12")
    assert world.git("log", "-1", "--format=%s") == "fix: mend the app\n"
    assert (trailer(world, "Refs"), trailer(world, "Planexec-Run")) == ("12", run.folder.id)


FORMATTERS = {
    "stages": "sed -i.bak s/raw/formatted/ lines.txt; rm lines.txt.bak; git add lines.txt",
    "does not stage": "sed -i.bak s/raw/formatted/ lines.txt; rm lines.txt.bak",
    "refuses": "grep -q raw lines.txt || exit 0; sed -i.bak s/raw/formatted/ lines.txt; rm lines.txt.bak; exit 1",
}


@pytest.fixture(params=FORMATTERS.values(), ids=FORMATTERS)
def formatted(request, world, run):
    hook(world, "pre-commit", request.param)
    edit(run, "b", "raw")
    with suppress(Stop):
        commit(run)


def test_what_a_hook_formatted_is_undone_with_the_run(world, run, formatted):
    run.undo()
    assert world.read("lines.txt") == LINES


def test_a_follow_up_may_change_what_a_hook_formatted(world, run, formatted):
    child = follow_up(run, "Again")
    edit(child, "formatted", "better")
    commit(child)
    assert status(world) == []


def test_what_a_refusing_formatter_wrote_goes_with_its_step(world, run):
    hook(world, "pre-commit", FORMATTERS["refuses"])
    scope(run, "One")
    edit(run, "b", "raw")
    pass_step(run, 1)
    with pytest.raises(Stop, match="A hook rewrote"):
        commit(run, per_step=True)
    assert [made.subject for made in commit(run, per_step=True).commits] == ["One"]
    assert status(world) == []
