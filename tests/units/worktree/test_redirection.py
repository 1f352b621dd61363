"""What points commands at a copy of the tree, where that cannot be mounted."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from trees import SHOP, attempt, contents, shell, write_uv_project

from planexec.workspace import whole_copy

needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
# The essence of what `pip install -e` writes for a flat layout.
SETUPTOOLS_FINDER = """
import sys
from importlib.machinery import PathFinder
from os.path import dirname

MAPPING = {{"shop": {!r}}}

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return PathFinder.find_spec(name, [dirname(MAPPING[name])])

sys.meta_path.append(Finder)
"""


class Copy:
    """A copy of the world's tree, at a path that needs quoting."""

    def __init__(self, world, root=None):
        self.root = root or world.repo.parent / "the copy"
        self._original = world.repo
        shutil.copytree(world.repo, self.root, symlinks=True, ignore=shutil.ignore_patterns(".git"))

    def command(self, text):
        return whole_copy.redirect_command(text, self._original, self.root)

    def environment(self):
        variables = whole_copy.redirect_environment(self._original, self.root, self._original.parent / "the scratch")
        return variables | whole_copy.sparing_outside_builds(self._original, self.root)

    def attempt(self, command):
        return attempt(self.command(command), self.root, **self.environment())

    def run(self, command):
        return shell(self.command(command), self.root, **self.environment())


def make_virtualenv(folder):
    """Return its interpreter and its site-packages."""
    shell(f"'{sys.executable}' -m venv --without-pip '{folder}'", folder.parent)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


@pytest.fixture(params=["pth", "pth by a link", "finder", "in the project"])
def python(request, world):
    """An interpreter in which the main checkout is installed as editable."""
    source = world.repo / "src"
    world.write({"shop/__init__.py": "", "shop/price.py": "print('main')"}, source)
    folder = world.repo / ".venv" if request.param == "in the project" else world.home / "env"
    interpreter, packages = make_virtualenv(folder)
    files = {"shop.pth": f"{source}\n", "dependency.py": ""}
    if request.param == "pth by a link":
        (world.home / "link").symlink_to(world.repo)
        files["shop.pth"] = f"{world.home}/link/src\n"
    if request.param == "finder":
        files["shop.pth"] = "import __editable___shop_finder\n"
        files["__editable___shop_finder.py"] = SETUPTOOLS_FINDER.format(str(source / "shop"))
    world.write(files, packages)
    return interpreter


@pytest.mark.parametrize(
    "command",
    [
        "cd REPO && cat app.txt",
        "cd REPO; cat app.txt",
        "(cd REPO/) && cat REPO/app.txt",
        "cat 'REPO/app.txt'",
        'cat "REPO"/app.txt',
        "cat <REPO/app.txt",
        'FILE=REPO/app.txt; cat "$FILE"',
    ],
)
def test_a_path_of_the_main_checkout_leads_to_the_copy(world, command):
    copy = Copy(world)
    world.write({"app.txt": "copy"}, copy.root)
    assert copy.run(command.replace("REPO", str(world.repo))) == "copy"


@pytest.mark.parametrize(
    "command",
    [
        "cd REPO-other",
        "cd REPO.bak",
        "cd /mntREPO",
        "cd .REPO",
        "curl http://localhostREPO",
        "echo 'unclosed \\",
        "pytest -q tests/ > /dev/null ~ /",
    ],
)
def test_other_paths_stay(world, command):
    command = command.replace("REPO", str(world.repo))
    assert Copy(world).command(command) == command


@pytest.mark.parametrize("home", ["~", "$HOME"])
def test_a_path_from_the_home_folder_is_replaced(world, home):
    redirected = whole_copy.redirect_command(f"cd {home}/shop/src", world.home / "shop", Path("/copy"))
    assert redirected == "cd /copy/src"


def test_paths_in_options_lists_and_urls_are_rewritten(world):
    copy = Copy(world, world.home / "copy")
    command = "cc -IROOT/include --sysroot=ROOT ROOT/a:ROOT/b file://ROOT \"open('ROOT')\""
    rewritten = copy.command(command.replace("ROOT", str(world.repo)))
    assert rewritten == command.replace("ROOT", str(copy.root))


def test_variables_that_point_into_the_main_checkout_are_moved(world, monkeypatch):
    world.write({"bin/tool": "", "node_modules/.bin/tool": ""})
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{world.repo}/bin:{world.repo}/node_modules/.bin:{path}")
    monkeypatch.setenv("NODE_PATH", f"{world.repo}/lib:{world.repo}-other")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{world.repo}/.claude")
    copy = Copy(world)
    variables = copy.environment()
    del variables["PYTHONPATH"]
    assert variables == {
        "PATH": f"{copy.root}/bin:{copy.root}/node_modules/.bin:{path}",
        "NODE_PATH": f"{copy.root}/lib:{world.repo}-other",
    }


def test_an_editable_install_imports_the_copys_changed_and_new_modules(world, python):
    copy = Copy(world)
    world.write({"src/shop/price.py": "print('changed')", "src/shop/tax.py": "print('new')"}, copy.root)
    assert copy.run(f"{python} -c 'import dependency, shop.price, shop.tax'") == "changed\nnew"


@pytest.mark.parametrize("deleted", ["src/shop/price.py", "src/shop", "src"])
def test_a_deleted_module_does_not_import(world, python, deleted):
    copy = Copy(world)
    shell(f"rm -r {deleted}", copy.root)
    assert "ModuleNotFoundError" in copy.attempt(f"{python} -c 'import shop.price'").stderr


ISOLATED_CHILD = "import subprocess, sys; subprocess.run([sys.executable, '-I', '-m', 'shop.price'], env={})"


def test_the_users_sitecustomize_still_runs(world, monkeypatch):
    world.write({"site/sitecustomize.py": "MINE = True"}, world.home)
    monkeypatch.setenv("PYTHONPATH", str(world.home / "site"))
    assert Copy(world).run(f"{sys.executable} -c 'import sitecustomize; print(sitecustomize.MINE)'") == "True"


def test_python_starts_without_a_word(world):
    done = Copy(world).attempt(f"{sys.executable} -c pass")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@needs_uv
@pytest.mark.parametrize(
    ("variable", "command"), [("UV_PROJECT_ENVIRONMENT", "uv run shop"), ("VIRTUAL_ENV", "uv run --active shop")]
)
def test_uv_run_leaves_the_users_virtualenv_alone(world, monkeypatch, variable, command):
    write_uv_project(world)
    monkeypatch.setenv(variable, str(world.home / "env"))
    shell(command, world.repo)
    before = contents(world.home / "env")
    copy = Copy(world, world.home / "the copy")
    world.write({"src/shop/__init__.py": SHOP.format("copy")}, copy.root)

    assert copy.run(command) == "copy"
    assert contents(world.home / "env") == before
