"""The GitHub Action."""

import os
import shutil
import subprocess
import tomllib
from typing import NamedTuple

import pytest
import yaml
from world import BIN, CHECK, OPUS, PLAN, ROOT

pytestmark = pytest.mark.slow

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = sorted((ROOT / "examples/workflows").iterdir())


class Outcome(NamedTuple):
    code: int
    outputs: dict[str, str]
    summary: str


def input_variables(step, inputs):
    """Fill in the step's `${{ inputs.name }}` variables, as GitHub would."""
    variables = {}
    for variable, expression in step["env"].items():
        name = expression.removeprefix("${{ inputs.").removesuffix(" }}")
        default = ACTION["inputs"][name].get("default", "")
        variables[variable] = inputs.get(name.replace("-", "_"), default)
    return variables


def run_action(world, **inputs):
    """Run the action's last step. A link to this environment stands in for the one that it would have installed."""
    step = ACTION["runs"]["steps"][-1]
    output = world.home / "output"
    summary = world.home / "summary"
    (world.home / "planexec").symlink_to(BIN.parent)
    runner_variables = {
        "GITHUB_OUTPUT": output,
        "GITHUB_STEP_SUMMARY": summary,
        "GITHUB_ACTION_PATH": ROOT,
        "RUNNER_TEMP": world.home,
    }
    environment = os.environ | input_variables(step, inputs) | runner_variables
    done = subprocess.run(["bash", "-c", step["run"]], env=environment, capture_output=True, text=True)
    outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
    return Outcome(done.returncode, outputs, summary.read_text())


def test_plan_saves_the_plan_and_outputs_its_path(world):
    world.script()
    outcome = run_action(world, command="plan", task="Fix the app", plan_file="plans/a b.md")
    assert outcome.code == 0
    assert outcome.outputs["status"] == "planned"
    assert outcome.outputs["plan"] == "plans/a b.md"
    assert PLAN in world.read("plans/a b.md")


def test_a_task_stays_text(world):
    world.script()
    task = '--fix "$(touch pwned)" `touch pwned`'
    run_action(world, command="plan", task=task, plan_file="plan.md")
    assert task in world.to(OPUS)[0].text
    assert not (world.repo / "pwned").exists()


def test_handoff_runs_the_checks_and_writes_a_summary(world):
    world.script()
    world.write({"plans/a b.md": PLAN})
    outcome = run_action(world, command="handoff", plan_file="plans/a b.md", exec="haiku", verify=f"true\n{CHECK}\n")
    assert outcome.code == 0
    assert outcome.outputs["status"] == "verified"
    assert "### planexec: verified" in outcome.summary
    assert f"    Check     {CHECK}: passed" in outcome.summary


def test_a_run_that_costs_nothing_says_so(world):
    world.write({"plan.md": "- [x] Mend it\n"})
    outputs = run_action(world, command="handoff", plan_file="plan.md").outputs
    assert (outputs["status"], float(outputs["usd"])) == ("nothing_to_do", 0)


def test_a_missing_plan_fails_the_step_and_says_why(world):
    outcome = run_action(world, command="handoff", plan_file="absent.md")
    assert outcome.code == 2
    assert "Cannot read" in outcome.summary


def test_later_sdks_are_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [requirement] = [line for line in project["dependencies"] if line.startswith("claude-agent-sdk")]
    assert requirement == "claude-agent-sdk>=0.2.205"


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_a_workflow_names_the_setting_that_its_pull_request_needs(path):
    assert "Allow GitHub Actions to create and approve pull requests" in path.read_text()


def test_inputs_reach_the_shell_only_through_the_environment():
    steps = list(ACTION["runs"]["steps"])
    for path in WORKFLOWS:
        workflow = yaml.safe_load(path.read_text())
        for job in workflow["jobs"].values():
            steps.extend(job["steps"])
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts
    assert [script for script in scripts if "${{" in script] == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_example_workflows_pass_actionlint(world):
    # As a local action, so that its inputs and outputs are checked against their uses.
    for path in WORKFLOWS:
        workflow = path.read_text().replace("OWNER/planexec@main", "./")
        world.write({f".github/workflows/{path.name}": workflow})
    shutil.copy(ROOT / ".github/workflows/ci.yml", world.repo / ".github/workflows")
    shutil.copy(ROOT / "action.yml", world.repo)
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
