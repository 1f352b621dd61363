"""What the worktree tests share: a worktree of the world's repository, a shell, and installed packages."""

import os
import subprocess
import sys
import zipfile

from planexec.project import Project
from planexec.workspace import worktree

BRANCH = "planexec/run"
HOOKS = (
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "post-checkout",
    "post-index-change",
    "reference-transaction",
)
UV_PROJECT = """
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"

[project.scripts]
shop = "shop:main"

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""
SHOP = "def main():\n    print({!r})\n"


def make_worktree(world):
    return worktree.create(Project(world.repo), "run").workdir


def attempt(command, folder, **variables):
    offline = {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable, "PIP_NO_INDEX": "1", "npm_config_offline": "true"}
    environment = os.environ | offline | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    return subprocess.run(["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True)


def shell(command, folder, **variables):
    done = attempt(command, folder, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def contents(folder):
    """Return the bytes of every file under `folder`, to show that none has changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def install_failing_hooks(world):
    """Return the file in which any hook that runs leaves its name."""
    log = world.home / "hooks.log"
    for name in HOOKS:
        world.write({f".git/hooks/{name}": f"#!/bin/sh\necho {name} >> '{log}'\nexit 1\n"})
        (world.repo / ".git/hooks" / name).chmod(0o755)
    return log


def add_submodule(world, name="vendor", into=None):
    """Add a submodule whose origin is then deleted, so that nothing can be fetched."""
    origin = world.home / "origin"
    world.write({"lib.txt": "one\n", ".gitignore": "node_modules/\n"}, origin)
    world.git("init", "-q", cwd=origin)
    world.git("add", "-A", cwd=origin)
    world.git("commit", "-qm", "One", cwd=origin)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(origin), name, cwd=into)
    world.git("commit", "-qm", "Add a submodule", cwd=into)
    shell("rm -rf origin", world.home)
    return (into or world.repo) / name


def write_uv_project(world):
    world.write({"pyproject.toml": UV_PROJECT, "src/shop/__init__.py": SHOP.format("main"), "src/shop/old.py": ""})
    shell("uv lock -q", world.repo)
    world.commit()


def write_wheel(folder):
    """Write a wheel of one module, `extra`."""
    wheel = folder / "extra-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("extra.py", "")
        archive.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        archive.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("extra-1.dist-info/RECORD", "")
    return wheel
