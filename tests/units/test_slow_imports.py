"""Libraries that take long to load stay out of the way until they are needed."""

import subprocess
import sys


def loaded_by(*modules):
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_a_run_is_on_the_screen_before_the_sdk_loads():
    assert "claude_agent_sdk" not in loaded_by("planexec.aio", "planexec.workflow.launch", "planexec.ui.live")


def test_a_run_that_is_not_patient_does_not_load_the_apis_client():
    loaded = loaded_by("planexec.workflow.phases", "planexec.ui.live")
    assert "claude_agent_sdk" in loaded
    assert "anthropic" not in loaded
