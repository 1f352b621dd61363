"""No worktree gets an installation with files from two versions of a package."""

import pytest
from trees import make_worktree

from planexec.project import Project
from planexec.store.worktree import creation
from planexec.store.worktree.copying import Copier
from planexec.store.worktree.inheriting import Lineage, unmix_installations


def npm(name, version):
    folder = f"node_modules/{name}"
    return {f"{folder}/package.json": f'{{"version": "{version}"}}', f"{folder}/{name[-3:]}-{version}.code": ""}


def scoped(name, version):
    return npm(f"@scope/{name}", version)


def nested(name, version):
    return {"node_modules/outer/package.json": "{}"} | npm(f"outer/node_modules/{name}", version)


def pip(name, version):
    folder = "env/lib/python3.11/site-packages"
    files = [f"{folder}/{name}-{version}.dist-info/RECORD", f"{folder}/{name}/{name}-{version}.code"]
    return dict.fromkeys(["env/pyvenv.cfg", *files], "")


@pytest.fixture(params=[npm, scoped, nested, pip])
def install(request):
    return request.param


def code_in(root):
    return sorted(file.stem for file in root.rglob("*.code"))


def inherit(world, base, *parents):
    """Return the code in a worktree that was given the files of all the trees, and the packages that are in dispute."""
    root = make_worktree(world)
    trees = []
    for number, files in enumerate((base, *parents)):
        tree = world.home / f"tree-{number}"
        world.write(files, tree)
        for path in files:
            Copier(tree, root).copy(path)
        trees.append(tree)
    (rivals,) = unmix_installations(root, Lineage(trees[1:], trees[0], trees[:1])).values()
    return code_in(root), rivals


def test_an_upgrade_wins_over_a_parent_that_installed_nothing(world, install):
    assert inherit(world, install("pad", 1), install("pad", 1), install("pad", 2)) == (["pad-2"], [])


def test_an_only_parent_gets_nothing_from_the_trees_before_it(world, install):
    assert inherit(world, install("pad", 1), install("pad", 2)) == (["pad-2"], [])


def test_parents_that_agree_on_versions_both_hand_on_their_packages(world, install):
    parents = [install("pad", 2) | install(name, 1) for name in ("one", "two")]
    assert inherit(world, install("pad", 1), *parents) == (["one-1", "pad-2", "two-1"], [])


def test_of_rival_versions_one_is_taken_whole_and_the_package_is_named(world, install):
    code, (rival,) = inherit(world, install("pad", 1), install("pad", 2), install("pad", 3))
    assert code == ["pad-2"]
    assert rival.endswith("pad")


def test_an_installation_that_git_tracks_is_left_to_git(world):
    world.write(npm("pad", 1))
    world.git("add", "-f", "node_modules")
    world.commit()
    root = make_worktree(world)
    world.write(npm("pad", 2), world.home / "parent")
    unmix_installations(root, Lineage([world.home / "parent"], world.repo, [world.repo]))
    assert code_in(root) == ["pad-1"]


def test_a_plan_that_names_an_upgraded_package_does_not_bring_the_users_version_in(world):
    world.write({".gitignore": "node_modules/\n"})
    root = make_worktree(world)
    world.write(npm("pad", 1))
    world.write(npm("pad", 2), root)
    creation.copy_ignored(Project(world.repo), root, ["node_modules/pad"])
    assert code_in(root) == ["pad-2"]
