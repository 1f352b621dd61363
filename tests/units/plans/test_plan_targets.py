import pytest

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header
from planexec.plans.lint import lint
from planexec.plans.targets import files_to_change, find_targets, untouched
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


@pytest.mark.parametrize("text", ["1. `new.py` (new)\n", "1. x\n   - Create: `a.rare`, to hold it\n"])
def test_a_new_file_must_be_made(world, text):
    assert only_target(world, text).required


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("1. Mend `app.txt`\n2. Create: `new.py`\n", ["new.py"]),
        ("1. Mend `app.txt`\n2. Add `new.py`\n", ["app.txt", "new.py"]),
    ],
)
def test_the_files_to_change_are_the_labelled_ones_or_else_all(world, text, paths):
    plan = parse(text)
    tree = Tree(Project(world.repo))
    assert files_to_change(find_targets(plan, plan.steps, lint(plan, tree).resolved, tree)) == paths


def held_back_by(world, text, changed=()):
    plan = parse(text)
    tree = Tree(Project(world.repo))
    targets = find_targets(plan, plan.steps, lint(plan, tree).resolved, tree)
    return [target.path for target in untouched(targets, changed) if target.is_binding]


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("Modify: `app.txt`", "app.txt"),
        ("**Create:** `new.txt`", "new.txt"),
        ("Modify: `app.txt` — round the total", "app.txt"),
        ("`app.txt` (modify)", "app.txt"),
        ("Files to delete:\n   - `app.txt`", "app.txt"),
    ],
)
def test_a_label_binds(world, line, path):
    assert held_back_by(world, f"1. {line}\n") == [path]


@pytest.mark.parametrize(
    "line",
    [
        "Remove `app.txt` from the manifest",
        "Modify: `app.txt` if its text is stale",
        "Update: `config.timeout`",
        "Modify: `mistyped/app.txt`",
        "Delete: `gone.txt`",
        "Create: `app.txt`",
        "Create: `build/out.txt`",
    ],
)
def test_prose_a_caveat_or_a_label_that_the_tree_belies_does_not(world, line):
    assert held_back_by(world, f"1. {line}\n") == []


def xml_task(files, attributes=""):
    return f"<task{attributes}>\n<name>Round</name>\n<files>{files}</files>\n</task>\n"


def test_a_task_is_held_back_if_none_of_its_files_changed(world):
    text = xml_task("a.py, b.py") + xml_task("c.py")
    assert held_back_by(world, text, changed=["a.py"]) == ["c.py"]


@pytest.mark.parametrize(
    "text",
    [xml_task("a.py", ' type="checkpoint:human-verify"'), xml_task("a.py (if needed)"), xml_task("a.py, lib/*.py")],
)
def test_a_task_that_may_leave_its_files_alone_is_not(world, text):
    assert held_back_by(world, text) == []


@pytest.mark.parametrize(
    ("label", "changed"),
    [
        ("Modify: `link/a.py`", "real/a.py"),
        ("Create: `link/new.py`", "real/new.py"),
        ("Delete: `link/a.py`", "real/a.py"),
        ("Modify: `CLAUDE.md`", "AGENTS.md"),
        ("Delete: `CLAUDE.md`", "CLAUDE.md"),
    ],
)
def test_a_file_that_is_named_through_a_link_changes_where_that_leads(world, label, changed):
    world.write({"real/a.py": "", "AGENTS.md": ""})
    (world.repo / "link").symlink_to("real")
    (world.repo / "CLAUDE.md").symlink_to("AGENTS.md")
    assert only_target(world, f"1. x\n   - {label}\n").path == changed
