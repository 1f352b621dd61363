import pytest

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.lint import lint
from planexec.plans.targets import find_targets
from planexec.plans.tree import Tree
from planexec.project import Project

OURS = write_header(Provenance(planexec=1, labelled=True))


def test_a_link_out_of_the_repository_is_not_followed(world):
    world.write({"private/key.txt": "x"}, world.home)
    (world.repo / "link").symlink_to(world.home / "private")
    tree = Tree(Project(world.repo))
    assert tree.find("link/key.txt") == []
    assert tree.find("../home/private/key.txt") == []


def only_target(world, text):
    plan = parse(OURS + text)
    tree = Tree(Project(world.repo))
    [target] = find_targets(plan, plan.steps, lint(plan, tree).resolved, tree)
    return target


def test_a_new_file_is_not_its_namesake(world):
    world.write({"pkg/utils.py": ""})
    target = only_target(world, "1. x\n   - Create: `utils.py`\n")
    assert target.covers("utils.py")
    assert not target.covers("pkg/utils.py")


def test_an_existing_file_is_not_its_namesake(world):
    world.write({"README.md": ""})
    target = only_target(world, "1. x\n   - Modify: `README.md`\n")
    assert not target.covers("docs/README.md")


@pytest.mark.parametrize(
    "text", ["# Add opts.array\n1. x\n", "1. Add `opts.array`\n", "1. x\n\n   Remove `self.cache`.\n"]
)
def test_a_dotted_name_in_prose_is_not_a_file_that_must_change(world, text):
    assert not only_target(world, text).required


@pytest.mark.parametrize("text", ["1. Add `new.py`\n", "1. Add `data/a.rare`\n", "1. x\n   - Create: `a.rare`\n"])
def test_a_new_file_must_be_made(world, text):
    assert only_target(world, text).required
