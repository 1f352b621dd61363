import pytest

from planexec.policy.protection import UNKNOWN, Protection


@pytest.fixture
def protection(world):
    world.write({"src/a.py": "", "src/local.db": "", "build/out": "", "docs/a.md": ""})
    return Protection(world.repo, [".env", "src/local.db", "build", "docs/__pycache__"])


@pytest.mark.parametrize(
    "line",
    [
        "rm -f .e*",
        "cd src && rm ../.env",
        "rm -rf src",
        "rm -rf .",
        "/bin/rm build/out",
        "mv .env old",
        "cp docs/a.md .env",
        "echo x >> .env",
        "cat <<'E' > .env\nx\nE",
        "sed -i s/a/b/ .env",
        "git clean -fdx",
        "find . -name '*.db' -delete",
        "find . '(' -iname '*.db' -o -name '*.pyc' ')' -delete",
        "find . -name __pycache__ -prune -o -type f -delete",
        "ls -A | xargs rm",
        "f=.env; rm $f",
        "rm $(ls -A)",
        "sudo sh -c 'rm .env'",
        "rm .git/index",
        "(cd src && ls); rm .env",
        "cd src && cd - && rm -rf build",
        "pushd src; popd; rm -rf build",
        "cd $PWD && echo x > .env",
        "echo x > $F",
        "ls | xargs -I % rm %",
        "curl -so .env localhost",
        "uv run rm -rf build",
        "git clean -fd",
        "echo x > .git/hooks/pre-commit",
        "timeout -s KILL 5 rm .env",
        "sudo -u root rm .env",
        "/usr/bin/env -u HOME rm .env",
        "uv run --with rich rm .env",
        "eval rm .env",
        "sh -c 'rm .env' name",
        "if false; then :; elif rm .env; then :; fi",
        "git -c color.ui=never -C . clean -fd",
        "git stash --all",
    ],
)
def test_a_line_that_destroys_what_undo_cannot_restore_is_a_risk(world, protection, line):
    assert protection.at_risk_from_shell(line, world.repo)


@pytest.mark.parametrize(
    "line",
    [
        "rm src/a.py",
        "rm -r docs",
        "mv docs/a.md src",
        "cp .env new",
        "cat .env",
        "echo x > build/new",
        "sed -n 1p $F",
        "sed -i '' s/a/b/ src/a.py",
        "find . -exec grep -il install {} +",
        "find . -name __pycache__ -exec rm -r {} +",
        "cat > 'src/$id.tsx'",
        "cd docs && rm -r .",
        "timeout -s KILL 5 rm src/a.py",
        "eval echo rm .env",
        "ls | xargs -0 grep -l install",
        "git grep clean",
        "git clean -nd",
    ],
)
def test_a_line_that_undo_can_reverse_is_no_risk(world, protection, line):
    assert protection.at_risk_from_shell(line, world.repo) is None


def test_an_ignored_file_that_the_run_wrote_can_be_written_again(world, protection):
    assert protection.at_risk_from_write(world.repo / "build/new") is None
    world.write({"build/new": "x"})
    assert protection.at_risk_from_write(world.repo / "build/new") is None


@pytest.fixture
def resumed(world):
    """The protection of a run that made some ignored files before it was stopped."""
    world.write({"build/out": "", "build/new": "", "build/gen/deep/a": "", "build/gen/.git/HEAD": "", "src/a.db": ""})
    return Protection(world.repo, [".env", "build", "src/a.db"], made=["build/new", "build/gen", "src/a.db"])


@pytest.mark.parametrize(
    "line",
    [
        "echo x > build/new",
        "rm -r build/gen",
        "rm build/gen/deep/a",
        "rm -r build/gen/.git",
        "rm src/a.db",
        "rm -r src",
    ],
)
def test_what_the_run_made_earlier_is_free_to_change(world, resumed, line):
    assert resumed.at_risk_from_shell(line, world.repo) is None


@pytest.mark.parametrize(("line", "risk"), [("rm build/out", "build/out"), ("rm -r build", "build")])
def test_what_lies_beside_the_runs_files_is_still_protected(world, resumed, line, risk):
    assert resumed.at_risk_from_shell(line, world.repo) == risk


def test_a_link_that_the_run_made_does_not_free_its_target(world, resumed):
    link = world.repo / "build/gen/link"
    link.symlink_to(world.repo / ".env")
    assert resumed.at_risk_from_write(link) == ".env"


def test_the_git_folder_is_never_the_runs(world):
    protection = Protection(world.repo, [], made=[".git"])
    assert protection.at_risk_from_write(world.repo / ".git/config") == ".git/config"


@pytest.mark.parametrize("start", ["rm {}", "cd {}", "cp src/a.py {}", "echo x > {}"])
def test_a_very_long_name_does_not_hide_the_rest_of_the_line(world, protection, start):
    line = start.format("x" * 5000) + "; rm .env"
    assert protection.at_risk_from_shell(line, world.repo) == ".env"


@pytest.mark.parametrize(
    "line",
    ["rm .e\0nv", "rm \ud800", "rm " + "*/" * 2000, "eval " * 400 + "rm $x"],
    ids=["a NUL", "a lone surrogate", "a deep glob", "a deep eval"],
)
def test_a_line_whose_targets_cannot_be_worked_out_is_a_risk(world, protection, line):
    assert protection.at_risk_from_shell(line, world.repo) == UNKNOWN


def test_a_write_to_a_name_with_a_nul_is_a_risk(world, protection):
    assert protection.at_risk_from_write(world.repo / ".e\0nv") == UNKNOWN


def test_a_link_to_itself_can_be_removed(world, protection):
    (world.repo / "loop").symlink_to("loop")
    assert protection.at_risk_from_shell("rm loop", world.repo) is None
