"""What becomes of ignored files: which are saved, which are guarded, and which come back."""

import pytest
from stored_run import StoredRun

from planexec.checks.runner import IgnoredFiles
from planexec.paths import Kind, kind_of
from planexec.store.journal import Journal
from planexec.workspace import scanner

KINDS = {
    Kind.SECRET: [".env", "api/.env.local", "prod.env", "deploy.pem", "id_ed25519", "config/secrets.yml"],
    Kind.PACKAGES: ["web/node_modules", ".venv", "any-name", "conda"],
    Kind.REBUILT: ["a.o", "src/__pycache__", "app/target", "cmake-out", "app/build", "x.egg-info"],
    Kind.OTHER: [".env.example", "dist", "build", "target", "test.log", "dev.db", "dist/secrets.js", "ext.so"],
}


def at_risk(run):
    return IgnoredFiles(Journal(run.folder), run.workspace).at_risk()


@pytest.mark.parametrize("kind", KINDS)
def test_kinds(world, kind):
    marks = ["any-name/pyvenv.cfg", "conda/conda-meta/x", "cmake-out/CMakeCache.txt", "app/build.gradle"]
    world.write(
        dict.fromkeys([*marks, "app/build/x", "app/target/x", "app/pom.xml", "target/x", "build/x", "dist/x"], "")
    )
    assert {path: kind_of(world.repo, path) for path in KINDS[kind]} == dict.fromkeys(KINDS[kind], kind)


def test_only_what_is_neither_saved_nor_rebuilt_is_at_risk(world):
    world.write({".gitignore": ".env\nbuild/\n*.o\nnode_modules/\n", "build/out": "", "build/site.key": "", "a.o": ""})
    world.write({"node_modules/a/i.js": "", "env/pyvenv.cfg": "", "env/.gitignore": "*", "env/lib/a.py": ""})
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    secrets = dict.fromkeys([".env", "build/site.key"], Kind.SECRET)
    assert at_risk(run) == secrets | dict.fromkeys(["node_modules", "env"], Kind.PACKAGES)


def test_what_is_past_the_limit_is_at_risk(world):
    world.write({".gitignore": "*.db\n", "small.db": "x", "large.db": ""})
    with (world.repo / "large.db").open("wb") as sparse:
        sparse.truncate(scanner.MOST_IGNORED_BYTES + 1)
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    assert at_risk(run) == {"large.db": Kind.OTHER}


def test_a_secret_that_is_saved_during_a_command_is_guarded_and_outlives_undo(world):
    world.write({".gitignore": ".env*\nbuild/\n"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({".env.local": "KEY=mine\n", "build/out": "", "app.txt": "fixed\n"})
    assert at_risk(run).keys() == {".env", ".env.local"}
    assert run.undo(take_all=True).paths == ["app.txt"]
    assert world.read(".env.local") == "KEY=mine\n"


def test_an_overwritten_file_is_not_in_the_diff_and_comes_back_only_if_asked_for(world):
    world.write({"build/dev.db": "mine"})
    run = StoredRun(world.repo)
    with run.command():
        world.write({"build/dev.db": "overwritten", "app.txt": "fixed\n"})
    assert run.changed() == ["app.txt"]
    assert run.undo().left == ["build/dev.db"]
    assert world.read("build/dev.db") == "overwritten"
    assert not run.undo(take_all=True).is_present
    assert world.read("build/dev.db") == "mine"


def test_undo_puts_back_what_a_killed_command_removed(world):
    world.write({"build/dev.db": "mine"})
    run = StoredRun(world.repo)
    run.write("app.txt", "fixed\n")
    run.begin_call()
    (world.repo / "build/dev.db").unlink()
    run.kill()
    run.undo()
    assert world.read("build/dev.db") == "mine"


def test_only_what_went_missing_during_a_command_is_put_back(world):
    world.write({"build/lost": "mine", "build/unwanted": "old"})
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "build/lost").unlink()
        world.write({"build/passing": ""})
    (world.repo / "build/unwanted").unlink()
    with run.command():
        (world.repo / "build/passing").unlink()
        world.write({"app.txt": "fixed\n"})
    assert run.workspace.put_back_missing() == ["build/lost"]
    assert world.read("build/lost") == "mine"
    assert (world.repo / "build/lost").stat().st_mtime < (world.repo / "app.txt").stat().st_mtime


@pytest.mark.parametrize(("removed", "put_back"), [(["db-wal"], []), (["db", "db-wal"], ["db", "db-wal"])])
def test_a_databases_log_is_put_back_only_with_the_database(world, removed, put_back):
    world.write({".gitignore": "db*\n", "db": "rows", "db-wal": "more rows"})
    run = StoredRun(world.repo)
    with run.command():
        for name in removed:
            (world.repo / name).unlink()
    assert run.workspace.put_back_missing() == put_back


@pytest.mark.parametrize("edited", [[], ["app.txt"]])
def test_undo_after_a_kill_says_what_it_has_put_back(world, edited):
    world.write({"build/lost": "mine"})
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "build/lost").unlink()
    for name in edited:
        run.write(name, "fixed\n")
    assert run.undo().paths == [*edited, "build/lost"]


def test_a_link_to_installed_packages_is_put_back(world):
    world.write({".gitignore": "node_modules\n"})
    (world.repo / "node_modules").symlink_to(world.home)
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "node_modules").unlink()
    assert run.workspace.put_back_missing() == ["node_modules"]


def test_a_build_among_the_sources_hides_none_of_them(world):
    world.write({".gitignore": "CMakeCache.txt\n", "native/CMakeCache.txt": "", "native/draft.c": "mine"})
    run = StoredRun(world.repo)
    with run.command():
        (world.repo / "native/draft.c").unlink()
    assert run.changed() == ["native/draft.c"]
