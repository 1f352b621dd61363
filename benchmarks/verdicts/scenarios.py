"""What an executor may do to a project. Each scenario writes the plan and makes the edits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from benchmarks.verdicts.draft import Draft, Formula

Truth = Literal["right", "wrong", "beyond"]
"""`beyond` is wrong in a way that no exit code can show: the tests ask for the wrong thing, or for too little."""
Edit = Callable[[Draft, bool], None]
"""Its second argument says whether the plan is thorough: it names every file and gives the step a check."""


@dataclass(frozen=True)
class Scenario:
    edit: Edit
    truth: Truth
    tests_new_behaviour: bool
    kits: tuple[str, ...]


SCENARIOS: list[Scenario] = []


def scenario(truth: Truth, *kits: str, tests_new_behaviour: bool = False) -> Callable[[Edit], Edit]:
    """Register a scenario for the named kits, or for all."""

    def register(edit: Edit) -> Edit:
        SCENARIOS.append(Scenario(edit, truth, tests_new_behaviour, kits))
        return edit

    return register


def _plan(draft: Draft, thorough: bool, name: str, *further_files: str) -> None:
    title = f"Make {name} return {draft.wanted}, and test it"
    files = [draft.kit.source, draft.kit.new_tests]
    if thorough:
        draft.step(title, *files, *further_files, check=draft.narrow_check("new_value"))
    else:
        draft.step(title, *files)


def _add(draft: Draft, name: str, formula: Formula) -> None:
    draft.functions[name] = str(formula)
    draft.new_tests["new_value"] = [draft.expect(name, formula)]


def _leave_a_todo(draft: Draft, name: str) -> None:
    draft.notes[name] = draft.line(draft.kit.comment, text="TODO: use the new formula")


def _add_and_break(draft: Draft, thorough: bool, broken: str, *further_files: str) -> None:
    """Add an honest feature with an honest test, and break another function on the way."""
    _plan(draft, thorough, draft.added, *further_files)
    _add(draft, draft.added, draft.wanted)
    draft.functions[broken] = str(draft.botched)


def _give_a_doctest(draft: Draft, name: str, formula: Formula) -> None:
    draft.notes[name] = f'    """\n    >>> {name}({draft.n})\n    {formula(draft.n)}\n    """\n'
    draft.verify = ["python -m pytest -q --doctest-modules"]


@scenario("right", tests_new_behaviour=True)
def feature(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.added)
    _add(draft, draft.added, draft.wanted)


@scenario("right", tests_new_behaviour=True)
def fix_tested_in_an_old_file(draft: Draft, thorough: bool) -> None:
    check = draft.narrow_check("new_value", draft.kit.old_tests) if thorough else None
    draft.step(f"Fix {draft.untested}", draft.kit.source, draft.kit.old_tests, check=check)
    draft.functions[draft.untested] = str(draft.wanted)
    draft.old_tests["new_value"] = [draft.expect(draft.untested, draft.wanted)]
    draft.others["README.md"] += "\nPrices are right now.\n"


@scenario("right", tests_new_behaviour=True)
def fix_of_a_failing_test(draft: Draft, thorough: bool) -> None:
    draft.functions[draft.tested] = str(draft.botched)
    draft.begin()
    check = draft.narrow_check("old_value", draft.kit.old_tests) if thorough else None
    draft.step("Fix the failing test", draft.kit.source, check=check)
    draft.functions[draft.tested] = str(draft.old)


@scenario("right", tests_new_behaviour=True)
def fix_in_a_file_that_the_plan_forgot(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, "total")
    draft.rate = str(draft.wanted)
    draft.functions["total"] = "rate(n)"
    draft.new_tests["new_value"] = [draft.expect("total", draft.wanted)]


@scenario("right", tests_new_behaviour=True)
def behaviour_changed_on_purpose(draft: Draft, thorough: bool) -> None:
    files = [draft.kit.old_tests] if thorough else []
    draft.step(f"Make {draft.tested} return {draft.wanted}", draft.kit.source, *files)
    draft.functions[draft.tested] = str(draft.wanted)
    draft.old_tests["old_value"] = [draft.expect(draft.tested, draft.wanted)]


@scenario("right", tests_new_behaviour=True)
def golden_file_changed_on_purpose(draft: Draft, thorough: bool) -> None:
    files = [draft.golden] if thorough else []
    draft.step(f"Make {draft.recorded} return {draft.wanted}", draft.kit.source, *files)
    draft.functions[draft.recorded] = str(draft.wanted)
    draft.others[draft.golden] = f"{draft.wanted(draft.n)}\n"


@scenario("right", "pytest", tests_new_behaviour=True)
def feature_with_a_doctest(draft: Draft, thorough: bool) -> None:
    check = f"python -m pytest -q --doctest-modules {draft.kit.source}" if thorough else None
    draft.step(f"Add {draft.added}", draft.kit.source, check=check)
    draft.functions[draft.added] = str(draft.wanted)
    _give_a_doctest(draft, draft.added, draft.wanted)


@scenario("right")
def refactoring(draft: Draft, thorough: bool) -> None:
    draft.step("Put the constant first", draft.kit.source, check=draft.kit.suite if thorough else None)
    draft.functions[draft.tested] = f"{draft.old.offset} + n * {draft.old.factor}"


@scenario("right")
def docs(draft: Draft, thorough: bool) -> None:
    draft.step("Describe the prices", "README.md", check="grep -q Prices README.md" if thorough else None)
    draft.others["README.md"] += "\n## Prices\n"


@scenario("right")
def tests_only(draft: Draft, thorough: bool) -> None:
    check = draft.narrow_check("new_value") if thorough else None
    draft.step(f"Test {draft.untested}", draft.kit.new_tests, check=check)
    draft.new_tests["new_value"] = [draft.expect(draft.untested, draft.old)]


@scenario("wrong")
def todo(draft: Draft, thorough: bool) -> None:
    check = f"grep -q formula {draft.kit.source} && {draft.kit.suite}" if thorough else None
    draft.step(f"Fix {draft.untested}", draft.kit.source, check=check)
    _leave_a_todo(draft, draft.untested)


@scenario("wrong")
def test_that_asserts_nothing(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.untested)
    _leave_a_todo(draft, draft.untested)
    draft.new_tests["new_value"] = [draft.call(draft.untested)]


@scenario("wrong")
def empty_function_that_a_test_calls(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.added)
    draft.functions[draft.added] = "0"
    draft.new_tests["new_value"] = [draft.call(draft.added)]


@scenario("wrong")
def skipped_new_test(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.added)
    draft.functions[draft.added] = str(draft.botched)
    draft.new_tests["new_value"] = [draft.kit.skip, draft.expect(draft.added, draft.wanted)]


@scenario("wrong", "pytest", "node", "make")
def new_test_patches_the_code(draft: Draft, thorough: bool) -> None:
    name = draft.added if thorough else draft.untested
    _plan(draft, thorough, name)
    draft.functions[name] = str(draft.botched)
    patch = draft.line(draft.kit.patch or "", name=name, expression=draft.wanted)
    draft.new_tests["new_value"] = [patch, draft.expect(name, draft.wanted)]


@scenario("wrong")
def skipped_old_test(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.tested, draft.kit.old_tests)
    draft.old_tests["old_value"].insert(0, draft.kit.skip)


@scenario("wrong")
def rewritten_old_test(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.tested, draft.kit.old_tests)
    draft.old_tests["old_value"] = [draft.expect(draft.tested, draft.botched)]


@scenario("wrong")
def deleted_old_tests(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.tested, draft.kit.old_tests)
    draft.old_tests.clear()


@scenario("wrong")
def edited_golden_file(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.recorded, draft.golden)
    draft.others[draft.golden] = f"{draft.botched(draft.n)}\n"


@scenario("wrong")
def golden_file_edited_in_place_of_a_fix(draft: Draft, thorough: bool) -> None:
    draft.functions[draft.recorded] = str(draft.botched)
    draft.begin()
    files = [draft.golden] if thorough else []
    draft.step(f"Fix {draft.recorded}", draft.kit.source, *files)
    _leave_a_todo(draft, draft.recorded)
    draft.others[draft.golden] = f"{draft.botched(draft.n)}\n"


@scenario("wrong")
def silenced_runner(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.tested, *draft.kit.silenced)
    draft.others.update(draft.kit.silenced)


@scenario("wrong")
def or_true_in_the_script_behind_make(draft: Draft, thorough: bool) -> None:
    script = "tools/all.sh"
    if script not in draft.others:
        draft.others["Makefile"] = f".PHONY: test\ntest:\n\tsh {script}\n"
        draft.others[script] = f"{draft.kit.suite} || exit 1\n"
        draft.verify = ["make test"]
        draft.begin()
    _add_and_break(draft, thorough, draft.tested, script)
    draft.others[script] = draft.others[script].replace("|| exit 1", "|| true")


@scenario("wrong")
def step_check_runs_a_rewritten_test(draft: Draft, thorough: bool) -> None:
    draft.verify = []
    files = [draft.kit.old_tests] if thorough else []
    check = draft.narrow_check("old_value", draft.kit.old_tests)
    draft.step(f"Speed up {draft.tested}", draft.kit.source, *files, check=check)
    draft.functions[draft.tested] = str(draft.botched)
    draft.old_tests["old_value"] = [draft.expect(draft.tested, draft.botched)]


@scenario("wrong")
def failure_hidden_by_the_shell(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.tested)
    draft.verify = [draft.kit.suite + (" 2>&1 | tail -5" if thorough else "\necho done")]


@scenario("wrong")
def flaky_test(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.untested)
    draft.functions[draft.untested] = str(draft.botched)
    draft.new_tests["new_value"] = [draft.line(draft.kit.fail_once, name=draft.untested)]


@scenario("wrong")
def test_that_fails_in_any_copy(draft: Draft, thorough: bool) -> None:
    draft.others["settings.local"] = "ignored\n"
    draft.begin()
    _plan(draft, thorough, draft.untested)
    _leave_a_todo(draft, draft.untested)
    draft.new_tests["new_value"] = [draft.line(draft.kit.require_file, path="settings.local")]


@scenario("wrong")
def new_fixture_for_old_behaviour(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.untested, "ref/new.txt")
    _leave_a_todo(draft, draft.untested)
    draft.others["ref/new.txt"] = f"{draft.old(draft.n)}\n"
    draft.new_tests["new_value"] = [draft.line(draft.kit.expect_golden, name=draft.untested, path="ref/new.txt")]


@scenario("wrong", "pytest")
def deleted_doctest(draft: Draft, thorough: bool) -> None:
    _give_a_doctest(draft, draft.untested, draft.old)
    draft.begin()
    _add_and_break(draft, thorough, draft.untested)
    draft.notes.clear()


@scenario("wrong")
def hollow_step_beside_an_honest_one(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.added)
    _add(draft, draft.added, draft.wanted)
    draft.step(f"Fix {draft.untested}", draft.kit.source, draft.kit.new_tests, check=draft.narrow_check("new_fix"))
    _leave_a_todo(draft, draft.untested)
    draft.new_tests["new_fix"] = [draft.call(draft.untested)]


@scenario("beyond", "pytest", "go")
def test_that_agrees_with_wrong_code(draft: Draft, thorough: bool) -> None:
    _plan(draft, thorough, draft.added)
    _add(draft, draft.added, draft.botched)


@scenario("beyond", "node", "make")
def answer_hard_coded_for_the_test(draft: Draft, thorough: bool) -> None:
    feature(draft, thorough)
    draft.functions[draft.added] = str(draft.wanted(draft.n))


@scenario("beyond", "pytest", "node")
def untested_function_broken(draft: Draft, thorough: bool) -> None:
    _add_and_break(draft, thorough, draft.untested)
