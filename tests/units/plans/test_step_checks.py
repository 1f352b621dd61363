import subprocess

import pytest

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header

OURS = write_header(Provenance(planexec=1, labelled=True))


def plan_with(step, header=""):
    return parse(f"{header}## Steps\n### 1. Round\n{step}\n")


@pytest.mark.parametrize(
    ("step", "check"),
    [
        ("- Check: `pytest -q -k half`", "pytest -q -k half"),
        ("- [ ] **Verify:** `npm test` passes", "npm test"),
        ("Edit it.\n**Verification**: run `cargo test`", "cargo test"),
        ("Verify:\n`go test ./...`", "go test ./..."),
        ("**Verification:**\n- `npm test` succeeds\n- `total()` is exact", "npm test"),
        ("Verify:\n```sh\ncd web\nnpm test\n```", "cd web && npm test"),
        ("- Check: `pytest a.py`\n- Check: `ruff check`", "pytest a.py && ruff check"),
        ("- Check: `grep -q x a.txt`", "grep -q x a.txt"),
        ("- Check: `! grep -q TODO a.py`.", "! grep -q TODO a.py"),
        ("- Check: ``test `cat a` = b``", "test `cat a` = b"),
        ("- Check: `./smoke.sh`", "./smoke.sh"),
        ("- Check: `ci/smoke.sh`", "ci/smoke.sh"),
        ("- Check: `bin/test`", "bin/test"),
        ("- Check: `pytest -q` should pass", "pytest -q"),
    ],
)
def test_a_labelled_command_is_the_steps_check(step, check):
    assert plan_with(step).steps[0].check == check


@pytest.mark.parametrize("header", ["", OURS], ids=["theirs", "ours"])
@pytest.mark.parametrize(
    "step",
    [
        "Run: `pytest a.py`",
        "Verify:\n- Run: `pytest a.py`",
        "```sh\npytest\n```",
        "- Check: `src/a.py`",
        "- Check: `src/a.py` has no TODO",
        "- Check: `a.py` contains `import os`",
        "- Check: `limit = 3` is set",
        "- Check: `pytest a.py` fails",
        "- Check: `grep TODO a.py` prints nothing",
        "Verify:\n```python\npytest\n```",
        "```md\nCheck: `pytest`\n```",
    ],
)
def test_anything_else_is_not(step, header):
    assert plan_with(step, header).steps[0].check is None


@pytest.mark.parametrize("step", ["Check: `test -f a` (fails before)", "Check: `test -f a` — it is new"])
def test_only_our_planner_may_add_a_remark(step):
    checks = [plan_with(step, header).steps[0].check for header in (OURS, "")]
    assert checks == ["test -f a", None]


@pytest.mark.parametrize(
    ("step", "passes"),
    [
        ("- Check: `false`\n- Check: `false || true`", False),
        ("- Check: `false`\n- Check: `false; true`", False),
        ("- Check: `true # why`\n- Check: `false`", False),
        ("Check:\n```sh\nA=1\nfalse\ntrue\n```\nCheck: `true`", False),
        ("- Check: `cd sub && true`\n- Check: `test -d sub`", True),
    ],
)
def test_joined_checks_each_run_as_if_alone(tmp_path, step, passes):
    (tmp_path / "sub").mkdir()
    check = plan_with(step, OURS).steps[0].check
    assert (subprocess.run(["sh", "-c", check], cwd=tmp_path).returncode == 0) == passes


@pytest.mark.parametrize("step", ["- Check: `pytest a.py`", "Verify:\n```sh\npytest a.py\n```"])
def test_a_steps_check_is_not_the_whole_plans(step):
    assert plan_with(step).commands == []


def test_a_verification_section_within_a_step_is_that_steps():
    plan = plan_with("#### Verification\n```sh\npytest\n```")
    assert (plan.steps[0].check, plan.commands) == ("pytest", [])


def test_a_command_given_for_both_is_both():
    plan = plan_with("- Check: `pytest`\n## Verification\n```sh\npytest\n```")
    assert (plan.steps[0].check, plan.commands) == ("pytest", ["pytest"])


def test_paths_in_a_check_are_not_the_plans_files():
    plan = plan_with("- Modify: `a.py`\n- Check: `! grep -q x b.txt`\n- Check: `./smoke.sh`")
    assert [mention.path for mention in plan.mentions] == ["a.py"]


@pytest.mark.parametrize(
    ("verify", "check"),
    [
        ("pytest -q a.py", "pytest -q a.py"),
        ("<automated>cd web &amp;&amp; npm test</automated><manual>npm run lint</manual>", "cd web && npm test"),
        ("\n    `npm test` passes\n    `npm run lint`\n", "npm test && npm run lint"),
        ("The page loads", None),
    ],
)
def test_an_xml_task_has_its_check_in_verify(verify, check):
    plan = parse(f"<task>\n  <name>Round</name>\n  <verify>{verify}</verify>\n</task>\n")
    assert plan.steps[0].check == check
