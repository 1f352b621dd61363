"""Commands see the copy of the tree, however they name the main checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from trees import SHOP, attempt, contents, shell, write_uv_project

from planexec.store.worktree.redirection import Redirection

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
    """A copy of the world's tracked and untracked files, at a path that needs quoting."""

    def __init__(self, world, root=None):
        self.root = root or world.repo.parent / "the user's $copy"
        shutil.copytree(world.repo, self.root, ignore=shutil.ignore_patterns(".git", ".venv", "build", ".tools"))
        self.redirection = Redirection(world.repo, self.root, world.repo.parent / "the scratch")

    def attempt(self, command):
        return attempt(self.redirection.check(command), self.root, **self.redirection.environment())

    def run(self, command):
        return shell(self.redirection.check(command), self.root, **self.redirection.environment())


def make_virtualenv(folder):
    """Return its interpreter and its site-packages."""
    shell(f"'{sys.executable}' -m venv --without-pip '{folder}'", folder.parent)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


@pytest.fixture(params=["pth", "pth by a link", "finder", "link tree", "in the project"])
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
    if request.param == "link tree":
        links = "build/__editable__.shop-1-py3-none-any"
        shell(f"mkdir -p {links}/shop && ln -s $PWD/src/shop/*.py {links}/shop", world.repo)
        files["shop.pth"] = f"{world.repo}/{links}\n"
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
        'FILE=${FILE:-REPO/app.txt}; cat "$FILE"',
        'echo "$(cat REPO/app.txt)"',
        "cat ~/../repo/app.txt",
        "cat ~/link/app.txt",
        "cat $HOME/link/app.txt",
        'cat "$HOME"/link/app.txt',
        'cat "${HOME}/link/app.txt"',
        "cat ~/a\\ link/app.txt",
        'cd ~/"a link" && cat app.txt',
        "sh -c 'cd REPO && cat app.txt'",
        "bash -ec \"cd 'REPO' && cat app.txt\"",
    ],
)
def test_a_path_of_the_main_checkout_leads_to_the_copy(world, command):
    shell("ln -s ../repo link && ln -s ../repo 'a link'", world.home)
    copy = Copy(world)
    world.write({"app.txt": "copy"}, copy.root)
    assert copy.run(command.replace("REPO", str(world.repo))) == "copy"


@pytest.mark.parametrize(
    "command",
    [
        "cd REPO-other",
        "cd REPO.bak",
        "cd 'REPO two/src'",
        "cd /mntREPO",
        "cd .REPO",
        "cd REPO/../home",
        "curl http://localhostREPO",
        "echo 'unclosed \\",
        "pytest -q tests/ > /dev/null ~ /",
    ],
)
def test_other_paths_stay(world, command):
    (world.repo.parent / "repo two").mkdir()
    command = command.replace("REPO", str(world.repo))
    assert Copy(world).redirection.command(command) == command


def test_paths_in_options_lists_and_urls_are_rewritten(world):
    copy = Copy(world, world.home / "copy")
    command = "cc -IROOT/include --sysroot=ROOT ROOT/a:ROOT/b file://ROOT \"open('ROOT')\""
    rewritten = copy.redirection.command(command.replace("ROOT", str(world.repo)))
    assert rewritten == command.replace("ROOT", str(copy.root))


def test_a_copy_inside_the_main_checkout_is_not_rewritten_again(world):
    copy = Copy(world, world.repo / "build/my copy")
    once = copy.redirection.command(f"cd {world.repo} && pwd")
    assert copy.run(once) == str(copy.root)


@pytest.mark.parametrize("tool", [".venv/bin/python", ".venv/bin/activate", ".tools/lint"])
def test_a_tool_that_only_the_main_checkout_has_stays(world, tool):
    make_virtualenv(world.repo / ".venv")
    shell("echo .tools >> .gitignore && mkdir .tools && install /dev/null .tools/lint", world.repo)
    command = f"{world.repo}/{tool} ."
    assert Copy(world).redirection.command(command) == command


@pytest.mark.parametrize("path", ["deleted.sh", "build/app", "build", ".venv", ".env"])
def test_nothing_else_falls_back_on_the_main_checkout(world, path):
    make_virtualenv(world.repo / ".venv")
    shell("mkdir build && install /dev/null build/app && install /dev/null deleted.sh", world.repo)
    copy = Copy(world, world.home / "copy")
    shell("rm deleted.sh .env", copy.root)
    assert copy.redirection.command(f"{world.repo}/{path}") == f"{copy.root}/{path}"


def test_variables_that_point_into_the_main_checkout_are_moved(world, monkeypatch):
    world.write({"bin/tool": "", "node_modules/.bin/tool": ""})
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{world.repo}/bin:{world.repo}/node_modules/.bin:{path}")
    monkeypatch.setenv("NODE_PATH", f"{world.repo}/lib:{world.repo}-other")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{world.repo}/.claude")
    copy = Copy(world)
    variables = copy.redirection.environment()
    del variables["PYTHONPATH"]
    assert variables == {
        "PATH": f"{copy.root}/bin:{copy.root}/node_modules/.bin:{path}",
        "NODE_PATH": f"{copy.root}/lib:{world.repo}-other",
    }


def test_an_active_virtualenv_that_the_copy_lacks_stays_active(world, monkeypatch):
    make_virtualenv(world.repo / ".venv")
    monkeypatch.setenv("VIRTUAL_ENV", f"{world.repo}/.venv")
    monkeypatch.setenv("PATH", f"{world.repo}/.venv/bin", prepend=":")
    assert list(Copy(world).redirection.environment()) == ["PYTHONPATH"]


def test_an_editable_install_imports_the_copys_changed_and_new_modules(world, python):
    copy = Copy(world)
    world.write({"src/shop/price.py": "print('changed')", "src/shop/tax.py": "print('new')"}, copy.root)
    assert copy.run(f"{python} -c 'import dependency, shop.price, shop.tax'") == "changed\nnew"


@pytest.mark.parametrize("deleted", ["src/shop/price.py", "src/shop", "src"])
def test_a_deleted_module_does_not_import(world, python, deleted):
    copy = Copy(world)
    shell(f"rm -r {deleted}", copy.root)
    assert "ModuleNotFoundError" in copy.attempt(f"{python} -c 'import shop.price'").stderr


@pytest.mark.parametrize("assignment", ["PYTHONPATH=.", "PYTHONPATH=", 'export PYTHONPATH="tests";'])
def test_a_command_that_sets_pythonpath_still_sees_a_broken_module(world, python, assignment):
    copy = Copy(world)
    world.write({"src/shop/price.py": "This is not Python."}, copy.root)
    assert "SyntaxError" in copy.attempt(f"{assignment} {python} -c 'import shop.price'").stderr


ISOLATED_CHILD = "import subprocess, sys; subprocess.run([sys.executable, '-I', '-m', 'shop.price'], env={})"


@pytest.mark.parametrize(
    "command",
    [
        "python -I -m shop.price",
        "python3 -E -m shop.price",
        "BIN/python -I -m shop.price",
        "env -i BIN/python -m shop.price",
        ". BIN/activate && python -I -m shop.price",
        "sh isolated.sh",
        "sh by-its-path.sh",
        "price",
    ],
)
def test_a_python_that_ignores_its_environment_imports_the_copy(world, python, monkeypatch, command):
    monkeypatch.setenv("PATH", str(python.parent), prepend=":")
    world.write({"isolated.sh": "python -I -m shop.price", "by-its-path.sh": f'{python} -c "{ISOLATED_CHILD}"'})
    world.write({"price": f"#!{python} -E\nimport shop.price\n"}, python.parent)
    python.with_name("price").chmod(0o755)
    copy = Copy(world)
    world.write({"src/shop/price.py": "print('changed')"}, copy.root)
    assert copy.run(command.replace("BIN", str(python.parent))) == "changed"


def test_an_isolated_python_behind_a_shim_imports_the_copy(world, python, monkeypatch):
    world.write({"shims/python3": f'#!/bin/sh\nexec {python} "$@"\n'}, world.home)
    (world.home / "shims/python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(world.home / "shims"), prepend=":")
    copy = Copy(world)
    world.write({"src/shop/price.py": "print('changed')"}, copy.root)
    assert copy.run("python3 -I -m shop.price") == "changed"


def test_an_interpreter_that_is_no_virtualenv_imports_the_copy(world):
    prefix = world.home / "conda"
    library = Path(os.__file__).parent
    packages = prefix / "lib" / library.name / "site-packages"
    world.write({"shop.pth": f"{world.repo}/src\n"}, packages)
    for entry in library.iterdir():
        if entry.name != "site-packages":
            (packages.parent / entry.name).symlink_to(entry)
    for shared_library in library.parent.glob("libpython*"):
        (prefix / "lib" / shared_library.name).symlink_to(shared_library)
    (prefix / "bin").mkdir()
    shutil.copy(sys.executable, prefix / "bin/python3")
    world.write({"src/price.py": "print('main')"})
    copy = Copy(world)
    world.write({"src/price.py": "print('changed')"}, copy.root)
    assert copy.run(f"{prefix}/bin/python3 -I -m price") == "changed"


def test_pip_still_sees_the_users_own_interpreter(world, python):
    packages = next(python.parent.parent.glob("lib/*/site-packages"))
    world.write({"pip/__init__.py": "", "pip/__main__.py": "import sys; print(sys.prefix, sys.executable)"}, packages)
    assert Copy(world).run(f"{python} -I -m pip") == f"{python.parent.parent} {python}"


@needs_uv
def test_uv_still_sees_the_users_own_interpreter(world, python, monkeypatch):
    monkeypatch.setenv("PATH", str(python.parent), prepend=":")
    assert Copy(world).run('uv python find --no-project "$(command -v python)"') == str(python)


def test_an_executors_command_keeps_the_program_that_permission_rules_name(world, python):
    command = f"{python} -I -m shop.price"
    assert Copy(world).redirection.command(command) == command


def test_a_dependency_that_is_cloned_into_the_main_checkout_still_imports(world):
    python, packages = make_virtualenv(world.home / "env")
    world.write({".tools/dependency/dependency.py": "print('found')", ".tools/dependency/.git/HEAD": ""})
    world.write({"dependency.pth": f"{world.repo}/.tools/dependency"}, packages)
    assert Copy(world).run(f"{python} -c 'import dependency'") == "found"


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
