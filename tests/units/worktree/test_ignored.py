"""The ignored files that a worktree is given."""

import os
import shutil
import sys

import pytest
from trees import SHOP, contents, make_worktree, shell, write_uv_project, write_wheel
from world import ODD_NAME

from planexec.project import Project
from planexec.workspace import whole_copy, worktree


@pytest.fixture(autouse=True)
def state_with_a_space(api, tmp_path, monkeypatch):
    """As on macOS, where it is under "Application Support"."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "the state"))


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_workspaces_lead_to_the_worktrees_packages(world):
    world.write(
        {
            ".gitignore": "node_modules/\n",
            "package.json": {"workspaces": ["packages/*"], "scripts": {"test": "greet"}},
            "packages/greet/package.json": {"name": "greet", "version": "1.0.0", "bin": "index.js"},
            "packages/greet/index.js": "#!/usr/bin/env node\nconsole.log('main')\n",
        }
    )
    shell("npm install --no-audit --no-fund", world.repo)
    world.commit()
    root = make_worktree(world)
    world.write({"packages/greet/index.js": "#!/usr/bin/env node\nconsole.log('worktree')\n"}, root)
    assert shell("npm test --silent", root) == "worktree"


def test_node_modules_at_any_depth_is_a_copy(world):
    world.write({".gitignore": "node_modules/\n", "web/app/node_modules/a/index.js": "mine"})
    copy = make_worktree(world) / "web/app/node_modules/a/index.js"
    with copy.open("a") as file:
        file.write(" and changed")
    assert copy.read_text() == "mine and changed"
    assert world.read("web/app/node_modules/a/index.js") == "mine"


def test_links_in_node_modules_lead_to_the_worktree_or_to_where_they_did(world):
    world.write({".gitignore": "node_modules/\n", "lib/index.js": ""})
    shell("mkdir node_modules && ln -s $PWD/lib ../../home node_modules && ln -s .. node_modules/self", world.repo)
    root = make_worktree(world)
    destinations = [(root / "node_modules" / name).resolve() for name in ("lib", "self", "home")]
    assert destinations == [root / "lib", root, world.home]


def test_node_modules_that_is_a_link_is_copied_all_the_same(world):
    world.write({"shared/a/index.js": "mine"}, world.home)
    world.write({".gitignore": "node_modules\n"})
    shell("ln -s a ../home/shared/b && ln -s ../home/shared node_modules", world.repo)
    root = make_worktree(world)
    assert (root / "node_modules/b/index.js").resolve() == root / "node_modules/a/index.js"


def test_scripts_that_pnpm_wrote_name_the_worktree(world):
    shim = f'export NODE_PATH="{world.repo}/node_modules/.pnpm"\necho "$NODE_PATH"\n'
    world.write({".gitignore": "node_modules/\n", "node_modules/.bin/tool": shim})
    root = make_worktree(world)
    assert shell("sh node_modules/.bin/tool", root) == f"{root}/node_modules/.pnpm"


def test_a_pipe_among_the_packages_is_passed_over(world):
    world.write({".gitignore": "node_modules/\n", "node_modules/a.js": ""})
    os.mkfifo(world.repo / "node_modules/pipe")
    assert os.listdir(make_worktree(world) / "node_modules") == ["a.js"]


@pytest.mark.parametrize(
    "rules",
    [
        {"web/.gitignore": "node_modules\n"},
        {"web/.gitignore": "node_modules\n.gitignore\n"},
        {"web/node_modules/.gitignore": "*\n", ".git/info/exclude": "node_modules\n"},
        {".mine": "node_modules\n.mine\n", ".git/config": "[core]\nexcludesFile = .mine\n"},
    ],
)
def test_copies_stay_ignored_wherever_the_rule_is(world, rules):
    world.write({"web/node_modules/a.js": "", **rules})
    root = make_worktree(world)
    assert (root / "web/node_modules/a.js").exists()
    assert "node_modules" not in world.git("status", "--porcelain", "-uall", cwd=root)


def test_everything_is_copied_with_its_time_but_pythons_cache(world):
    world.write({".gitignore": "build/\n__pycache__/\n", f"build/{ODD_NAME}": "", "__pycache__/a.pyc": ""})
    root = make_worktree(world)
    for name in ("app.txt", f"build/{ODD_NAME}"):
        assert (root / name).stat().st_mtime_ns == (world.repo / name).stat().st_mtime_ns
    assert not (root / "__pycache__").exists()


def test_past_the_limit_the_largest_is_named_unless_it_is_included(world, monkeypatch):
    monkeypatch.setattr(whole_copy, "MOST_OUTPUT_BYTES", 20)
    large = dict.fromkeys(["film.mp4", "needed.db", ".next/app"], "x" * 100)
    world.write({".gitignore": ".env\n*.mp4\n*.db\n.next/\n", ".worktreeinclude": "*.db\n", **large})
    created = worktree.create(Project(world.repo), "run")
    assert created.left_out == ["film.mp4"]
    assert world.git("status", "--porcelain", "--ignored", cwd=created.workdir).endswith("!! .env\n!! needed.db\n")


def test_a_secret_that_is_a_link_to_the_users_file_becomes_a_copy(world):
    shell("mv .env ../home/secrets && ln -s ../home/secrets .env", world.repo)
    copy = make_worktree(world) / ".env"
    assert copy.read_text() == "SECRET=1\n"
    assert not copy.is_symlink()


def test_generated_modules_of_a_package_are_copied(world):
    world.write({".gitignore": "_version.py\n", "shop/__init__.py": "import shop._version", "shop/_version.py": ""})
    assert (make_worktree(world) / "shop/_version.py").exists()


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize("command", [".venv/bin/shop", "source .venv/bin/activate && shop", "uv run -q shop"])
def test_a_virtualenv_runs_the_worktrees_code_and_leaves_the_users_alone(world, command):
    write_uv_project(world)
    shell("uv sync -q", world.repo)
    before = contents(world.repo / ".venv")
    root = make_worktree(world)
    world.write({"src/shop/__init__.py": SHOP.format("worktree")}, root)

    assert shell(command, root) == "worktree"
    assert contents(world.repo / ".venv") == before
    assert world.git("status", "--porcelain", cwd=root) == " M src/shop/__init__.py\n"


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_a_virtualenv_that_is_a_link_is_copied_all_the_same(world):
    world.write({".gitignore": ".venv\n"})
    write_uv_project(world)
    shell("UV_PROJECT_ENVIRONMENT=~/env uv sync -q && ln -s ~/env .venv", world.repo)
    root = make_worktree(world)
    world.write({"src/shop/__init__.py": SHOP.format("worktree")}, root)
    assert shell(".venv/bin/shop", root) == "worktree"


def test_pip_installs_into_the_worktrees_virtualenv_alone(world):
    world.write({".gitignore": "env/\n"})
    shell(f"'{sys.executable}' -m venv env", world.repo)
    before = contents(world.repo / "env")
    root = make_worktree(world)
    shell(f"source env/bin/activate && pip install -q '{write_wheel(world.home)}'", root)

    assert shell("env/bin/python -c 'import extra; print(extra.__file__)'", root).startswith(str(root))
    assert contents(world.repo / "env") == before
