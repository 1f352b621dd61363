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
        ("python -m pytest tests/a.py -q", "python -m pytest tests/a.py -q"),
        ("test -f a.py && grep -q x a.py", "test -f a.py && grep -q x a.py"),
        ("Run `npm test`.", "npm test"),
        ("\n```\ntest -f a.py\n# It rounds\ngrep round a.py\n```\n", "test -f a.py && grep round a.py"),
        ("<automated>terraform validate</automated>", "terraform validate"),
        ("<automated>`npm test`</automated>", "npm test"),
        ("<automated><![CDATA[cd web && npm test]]></automated>", "cd web && npm test"),
        ('<automated>python -c "\n    if 1:\n      pass\n    "</automated>', 'set -e\npython -c "\nif 1:\n  pass\n"'),
    ],
)
def test_a_task_has_a_check_where_its_element_holds_only_commands(verify, check):
    assert parse(task(verify=verify)).steps[0].check == check


@pytest.mark.parametrize(
    "verify",
    [
        "",
        "npm run build succeeds",
        "npx tsc --noEmit (0 errors)",
        "grep -q TODO a.py should not match",
        "grep -c TODO finds nothing in a.py",
        "the total is shown - see a.py",
        "test -f old.py fails",
        "`pytest` debe fallar",
        "<automated>MISSING — write the test first</automated>",
    ],
)
def test_a_command_among_words_is_left_to_the_cold_reader(verify):
    assert parse(task(verify=verify)).steps[0].check is None


def test_the_final_checks_are_the_fence_of_the_verification_element():
    action = "<action>\n```sh\nnpm run build:old\n```\n</action>\n"
    text = task(more=action) + "\n<verification>\n```sh\nnpm test\n```\n</verification>\n"
    assert parse(text).commands == ["npm test"]


def test_a_path_that_ends_a_tasks_name_is_read_whole():
    text = "<task>\n<name>Write tests/a.test.ts</name>\n</task>\n"
    assert [mention.path for mention in parse(text).mentions] == ["tests/a.test.ts"]


def test_files_of_the_front_matter_are_named_but_not_required():
    plan = parse("---\nfiles_modified: [a.py, b.py]\n---\n" + task(files="a.py"))
    assert [(mention.path, mention.intent) for mention in plan.mentions] == [("b.py", None), ("a.py", "modify")]


def test_a_task_may_name_a_single_file():
    [mention] = parse("<task>\n<title>Round</title>\n<file>a.py</file>\n</task>\n").mentions
    assert (mention.path, mention.is_listed) == ("a.py", True)
