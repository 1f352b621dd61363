"""Installed outside the checkout, planexec still finds its templates, its hooks and its launcher."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from world import CHECK, PLAN, ROOT

# Taken before the fixtures clear the environment: uv needs its cache and its index, and gets nothing else.
FOR_UV = {k: v for k, v in os.environ.items() if k in ("PATH", "HOME") or k.startswith(("UV_", "XDG_", "SSL_"))}


@pytest.mark.skipif(not (shutil.which("uv") and (ROOT / ".git").exists()), reason="needs uv and a clone")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_handoff_and_hooks(world, source):
    def uv(*words):
        subprocess.run(["uv", *words, "--quiet"], env=FOR_UV, cwd=world.home, check=True)

    def planexec(*words):
        command = [sys.executable, "-m", "planexec", *words, "--json"]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True)
        return json.loads(done.stdout)["status"]

    site, package = world.home / "site", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", ROOT, "--out-dir", world.home)
        [package] = world.home.glob("*.whl")
    uv("pip", "install", "--no-deps", "--python", sys.executable, "--target", site, package)
    with (site / "planexec/_data/templates/briefing.md").open("a") as template:
        template.write("From the installed copy.")

    world.script()
    options = ("--exec", "haiku", "--verify", CHECK)
    assert planexec("run", "Fix the app", "--yes", *options) == "verified"
    assert "From the installed copy." in world.api.requests[-1].text
    world.write({"app.txt": "broken\n", "plan.md": PLAN})
    assert (planexec("handoff", "plan.md", *options), planexec("hooks", "install")) == ("verified", "ok")
