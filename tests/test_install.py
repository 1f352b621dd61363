"""Installed outside the checkout, planexec still finds its templates, its hooks and its launcher."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from world import CHECK, PLAN, ROOT

MARK = "From the installed copy."
OPTIONS = ("--exec", "haiku", "--verify", CHECK)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("uv"), reason="needs uv"),
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone"),
]


def uv(folder, *words):
    """Run uv with its home and its cache in `folder`. It builds with our own hatchling, and so needs no index."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "UV_CACHE_DIR": str(folder / "cache")}
    command = ["uv", *words, "--python", sys.executable, "--no-build-isolation", "--no-index", "--quiet"]
    subprocess.run(command, env=environment, cwd=folder, check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def site(request, tmp_path_factory):
    """Install planexec in a folder of its own, and mark one of the templates there."""
    folder = tmp_path_factory.mktemp("install")
    if request.param == "wheel":
        uv(folder, "build", "--wheel", ROOT, "--out-dir", folder)
        [package] = folder.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    target = folder / "site"
    uv(folder, "pip", "install", "--no-deps", "--target", target, package)

    with (target / "planexec/_data/templates/briefing.md").open("a") as template:
        template.write(MARK)
    return target


def status_of(site, *words):
    """Run a command of the installed copy, and return its status."""
    command = [sys.executable, "-m", "planexec", *words, "--json"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return json.loads(done.stdout)["status"]


def test_a_run_uses_the_installed_templates(world, site):
    world.script()
    assert status_of(site, "run", "Fix the app", "--yes", *OPTIONS) == "verified"
    assert MARK in world.api.requests[-1].text


def test_a_handoff_is_verified(world, site):
    world.script()
    world.write({"plan.md": PLAN})
    assert status_of(site, "handoff", "plan.md", *OPTIONS) == "verified"


def test_the_hooks_can_be_installed(world, site):
    assert status_of(site, "hooks", "install") == "ok"
