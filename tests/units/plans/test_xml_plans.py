import pytest

from planexec.plans.document import parse


def task(name="Round", files="a.py", verify="", more=""):
    return (
        f'<task type="auto">\n<name>{name}</name>\n<files>{files}</files>\n<verify>{verify}</verify>\n{more}</task>\n'
    )


TITLES = {
    "a feature": ("<feature>\n<name>a</name>\n</feature>\n", ["a"]),
    "a name as an attribute": ('<task id="1" name="a">\n<action>x</action>\n</task>\n', ["a"]),
    "a description": ('<task id="1">\n<description>a</description>\n<action>x</action>\n</task>\n', ["a"]),
    "prose with an id": ('- <task id="1">**a**\n  x</task>\n', ["a"]),
    "a quoted job": ("<task>\nDo it all.\n</task>\n", []),
    "after a fence that Markdown leaves open": (
        task("a", more="<action>\n```\nx\n```</action>\n") + task("b"),
        ["a", "b"],
    ),
    "around an example": (task("a", more=f"```\n{task('no')}```\n") + task("b"), ["a", "b"]),
    "never closed": ("<task>\n<name>a</name>\n<task>\n<name>b</name>\n", ["a", "b"]),
}


@pytest.mark.parametrize(("text", "titles"), TITLES.values(), ids=TITLES)
def test_tasks_are_found(text, titles):
    assert [step.title for step in parse(text).steps] == titles


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ("\n<file>a.py</file>\n<file>b.py</file>\n", ["a.py", "b.py"]),
        ("app/(auth)/[id]/page.tsx (new), .env.example", ["app/(auth)/[id]/page.tsx", ".env.example"]),
        ("a.py (as in b.py)", ["a.py"]),
        ("routes/$id.tsx .dockerignore $HOME/a.py", ["routes/$id.tsx", ".dockerignore"]),
        ("App.entitlements, .python-version, Procfile", ["App.entitlements", ".python-version", "Procfile"]),
        ("N/A", []),
        ("(none, see docs/a.md)", []),
    ],
)
def test_a_tasks_files_are_those_that_it_lists(files, paths):
    text = task(files=files, more="<action>Create `c.py`.</action>\n") + "<output>Create `SUMMARY.md`</output>\n"
    assert [mention.path for mention in parse(text).mentions if mention.intent] == paths


@pytest.mark.parametrize(
    ("verify", "check"),
    [
        ("npm run build succeeds", "npm run build"),
        ("Run npm test.", "npm test"),
        ("npx tsc --noEmit (0 errors)", "npx tsc --noEmit"),
        ("cargo test — all green", "cargo test"),
        ("ruff check src tests", "ruff check src tests"),
        ("npm test -- -t 'adds and passes'", "npm test -- -t 'adds and passes'"),
        ("\n- npm test passes\n- The page loads\n- npm run lint\n", "npm test && npm run lint"),
        ("test -f a.py && grep -q x a.py", "test -f a.py && grep -q x a.py"),
        ('python -c "\nimport a\n"', 'python -c "\nimport a\n"'),
        ("<automated><![CDATA[cd web && npm test]]></automated>", "cd web && npm test"),
        ("npm test && curl localhost:3000", "npm test"),
        ("grep -c round a.py", "grep -c round a.py"),
        ("npx tsc succeeds. npx vitest run passes all tests.", "npx tsc && npx vitest run"),
        ("\nThe page doesn't flash\nnpm test\n", "npm test"),
        ('python -c "\n    if 1:\n      pass\n    "', 'python -c "\nif 1:\n  pass\n"'),
        ('grep -n "round" "a b.py"', 'grep -n "round" "a b.py"'),
        ("<automated>npm run types</automated>", "npm run types"),
        ("<automated>npm run dev</automated>", None),
        ("Run `npm test`, and:\n```sh\ngrep x a.py\n```\n", "npm test"),
        ("node --check a.mjs passa (ok)", "node --check a.mjs"),
        ('python -c "import a" debe fallar', None),
        ('python -c "import a" falla', None),
        ("`pytest` debe fallar", None),
        ("pytest --collect-only lists nothing and shows no error", None),
        ("pnpm --filter web typecheck", "pnpm --filter web typecheck"),
        ("`grep -c round a.py` returns 3", "grep -c round a.py"),
        ("`grep TODO a.py` finds no line", None),
        ('`python -c "import a"` raises ValueError', None),
        ("`cat a.py` shows it, and `npm test` passes", "npm test"),
        ("`diff -r a/ b/` shows no differences", "diff -r a/ b/"),
        ("bash -n a.sh (语法正确)", "bash -n a.sh"),
        ("grep -q TODO a.py should not match", None),
        ("test -f old.py fails", None),
        ("\n```\ntest -f a.py\n# It rounds\ngrep round a.py\n```\n", "test -f a.py && grep round a.py"),
        ("\n```\npython export.py\ntest -f out.csv\n```\n", None),
        ("python -m shop --dry-run", "python -m shop --dry-run"),
        ("\ntest -f a.py &&\nnpm test &&\ngit log | grep -q round\n", "test -f a.py && npm test"),
        ("npx vitest run | grep passed", "npx vitest run | grep passed"),
        ("npm run build sin errores", None),
        ("npm test passes in web/", None),
        ("npm run lint shows no new errors", None),
        ("npx tsc --noEmit | grep price", None),
        ("grep TODO a.py returns nothing", None),
        ("grep -c TODO a.py # 0", None),
        ("grep -q TODO a.py && rm a.py || true", None),
        ("\nfor f in a b; do\ngrep -q x $f\ndone\n", None),
        ("test that the page loads", None),
        ("<automated>MISSING — write `pytest a.py` first</automated>", None),
    ],
)
def test_a_bare_command_is_a_check_as_far_as_its_exit_code_is_meant(verify, check):
    assert parse(task(verify=verify)).steps[0].check == check


@pytest.mark.parametrize(
    "command",
    [
        "terraform validate",
        "shopctl lint --strict prices.toml",
        "corepack pnpm --filter web test -- money period",
        "grep -q 'localhost:8080' a.sh",
        "for f in a.py b.py; do test -f $f || exit 1; done",
        "if grep -q TODO a.py; then\n  exit 1\nfi",
    ],
)
def test_an_automated_command_is_a_check_whatever_its_program(command):
    assert parse(task(verify=f"<automated>{command}</automated>")).steps[0].check == command


@pytest.mark.parametrize(
    "text",
    [
        "rm -r build",
        "terraform apply",
        "node app.js & PID=$! && kill $PID",
        "node prepare.js && curl localhost:3000",
        "docker compose exec api pytest",
        "git log --oneline | grep -q round",
        "for f in a b; do curl $f; done",
        "manual test only",
        "Open the page",
        "none",
    ],
)
def test_prose_and_commands_that_do_more_than_look_at_files_are_not(text):
    assert parse(task(verify=f"<automated>{text}</automated>")).steps[0].check is None


@pytest.mark.parametrize(("done", "check"), [("No TODO is left", None), ("It builds with no errors", "grep TODO a.py")])
def test_a_search_is_no_check_where_something_is_to_be_gone(done, check):
    assert parse(task(verify="grep TODO a.py", more=f"<done>{done}</done>\n")).steps[0].check == check


@pytest.mark.parametrize(
    ("name", "done", "check"),
    [
        ("Pin the totals (RED)", "", None),
        ("Write failing tests", "", None),
        ("Pin the totals", "The new tests fail", None),
        ("Pin the totals", "3 failing tests written", None),
        ("Pin the totals", "运行测试返回失败", None),
        ("Pin the totals (RED, then GREEN)", "", "pytest"),
        ("Reject it", "Bad requests fail", "pytest"),
    ],
)
def test_a_task_that_leaves_tests_failing_has_no_check(name, done, check):
    assert parse(task(name, verify="pytest", more=f"<done>{done}</done>\n")).steps[0].check == check


def test_the_final_checks_are_those_of_the_verification_element():
    text = task(more="<action>Run `npm run build:old`</action>\n") + "\n<verification>\n- `npm test`\n</verification>\n"
    assert parse(text).commands == ["npm test"]


def test_a_plan_that_ends_with_failing_tests_has_no_final_checks():
    text = task("Write failing tests") + "\n<verification>\n- `npm test`\n</verification>\n"
    assert parse(text).commands == []


def test_a_path_that_ends_a_tasks_name_is_read_whole():
    text = "<task>\n<name>Write tests/a.test.ts</name>\n</task>\n"
    assert [mention.path for mention in parse(text).mentions] == ["tests/a.test.ts"]


def test_files_of_the_front_matter_are_named_but_not_required():
    plan = parse("---\nfiles_modified: [a.py, b.py]\n---\n" + task(files="a.py"))
    assert [(mention.path, mention.intent) for mention in plan.mentions] == [("b.py", None), ("a.py", "modify")]


def test_a_task_may_name_a_single_file():
    [mention] = parse("<task>\n<title>Round</title>\n<file>a.py</file>\n</task>\n").mentions
    assert (mention.path, mention.basis) == ("a.py", "list")
