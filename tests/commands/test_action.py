"""The GitHub Action."""

import os
import shutil
import subprocess

import pytest
import yaml
from world import BIN, CHECK, OPUS, ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def act(world, **inputs):
    """Runs the action's own step, with its inputs mapped as GitHub would map them."""
    step = ACTION["runs"]["steps"][-1]
    values = {
        name: inputs.get(name.replace("-", "_"), spec.get("default", "")) for name, spec in ACTION["inputs"].items()
    }
    variables = {
        name: values[text.removeprefix("${{ inputs.").removesuffix(" }}")] for name, text in step["env"].items()
    }
    output, summary, temp = world.home / "output", world.home / "summary", world.home / "planexec"
    temp.exists() or temp.symlink_to(BIN.parent)
    variables |= {
        "GITHUB_OUTPUT": output,
        "GITHUB_STEP_SUMMARY": summary,
        "GITHUB_ACTION_PATH": ROOT,
        "RUNNER_TEMP": world.home,
    }
    done = subprocess.run(["bash", "-c", step["run"]], env=os.environ | variables, capture_output=True, text=True)
    return done.returncode, dict(line.split("=", 1) for line in output.read_text().splitlines()), summary.read_text()


def test_plan_then_handoff(world):
    world.script()
    task = '--fix "$(touch pwned)" `touch pwned`'
    code, outputs, _ = act(world, command="plan", task=task, plan_file="plans/a b.md")
    assert (code, outputs["status"], outputs["plan"]) == (0, "planned", "plans/a b.md")
    assert task in world.to(OPUS)[0].text and not (world.repo / "pwned").exists()

    code, outputs, summary = act(
        world, command="handoff", plan_file=outputs["plan"], exec="haiku", verify=f"true\n{CHECK}\n"
    )
    assert (code, outputs["status"]) == (0, "verified")
    assert "### planexec: verified" in summary and f"    Check     {CHECK}: passed" in summary

    code, _, summary = act(world, command="handoff", plan_file="absent.md")
    assert code == 2 and "Cannot read" in summary


def test_inputs_reach_the_shell_only_through_the_environment():
    workflows = [yaml.safe_load(path.read_text()) for path in (ROOT / "examples/workflows").iterdir()]
    steps = [*ACTION["runs"]["steps"], *(s for w in workflows for job in w["jobs"].values() for s in job["steps"])]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts and not any("${{" in script for script in scripts)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint(world):
    # As a local action, so that its inputs and outputs are checked against their uses.
    for path in (ROOT / "examples/workflows").iterdir():
        world.write({f".github/workflows/{path.name}": path.read_text().replace("OWNER/planexec@main", "./")})
    shutil.copy(ROOT / "action.yml", world.repo)
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
