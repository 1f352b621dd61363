"""What planexec does for a Mac, as far as that can be held to on any system."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from world import wait_for

from planexec import guard
from planexec.checks.output import signature
from planexec.project import Project
from planexec.sandbox.confinement import Access, Confinement
from planexec.sandbox.launchers import Launchers
from planexec.sandbox.seatbelt import Seatbelt
from planexec.store.runs import Runs

AS_ON_A_MAC = """
import runpy, sys
sys.platform = "darwin"
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
AS_CLAUDE_CODE = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"


def profile_for(paths, *, network=False):
    with closing(Seatbelt(network=network)) as seatbelt:
        return seatbelt.profile(Confinement(paths=paths))


def test_seatbelt_puts_the_inner_rule_last_and_quotes_paths():
    profile = profile_for({Path('/a"b/.git'): Access.READ, Path('/a"b'): Access.WRITE})
    allowing = profile.index(r'(allow file-read* file-write* (subpath "/a\"b"))')
    assert allowing < profile.index(r'(deny file-write* (subpath "/a\"b/.git"))')


def test_a_hidden_file_can_be_listed_and_its_folder_cannot_be_moved():
    profile = profile_for({Path("/tree"): Access.WRITE, Path("/tree/app/.env"): Access.HIDDEN})
    assert '(deny file-read-data file-write* (subpath "/tree/app/.env"))' in profile
    assert '(deny file-write-unlink (literal "/tree/app"))' in profile


@pytest.mark.parametrize("network", [True, False])
def test_what_tls_needs_is_denied_only_without_the_network(network):
    assert ("SecurityServer" in profile_for({}, network=network)) is not network


def test_sockets_are_allowed_in_the_tree_and_not_in_the_users_temporary_folder(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/var/folders/ab/T")
    profile = profile_for({Path("/tree"): Access.WRITE})
    sockets = "\n".join(rule for rule in profile.splitlines() if "unix-socket" in rule)
    assert '"/tree"' in sockets
    assert "/var/folders" not in sockets
    assert '/var/folders/ab/C"' in profile


def test_a_temporary_path_does_not_make_an_old_failure_new():
    failures = [signature([f"Error in /private/var/folders/ab/T/tmp{name}/out"]) for name in ("x1", "y2")]
    assert failures[0] == failures[1]


def test_with_no_subreaper_a_commands_child_still_ends_with_the_run(tmp_path):
    launchers = Launchers(tmp_path)
    launchers.set_usual('exec "$@"')
    variables = launchers.variables({})
    line = "sleep 600 >/dev/null 2>&1 & echo $! && pwd -P >| /dev/null"
    claude = [sys.executable, "-c", AS_CLAUDE_CODE, variables["CLAUDE_CODE_SHELL_PREFIX"], line]
    guarded = [sys.executable, "-c", AS_ON_A_MAC, guard.__file__, str(os.getpid()), "", *claude]
    child = int(subprocess.check_output(guarded, env=os.environ | variables))

    wait_for(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE, seconds=5)


def test_runs_in_application_support_still_open_and_new_worktrees_have_no_space(world):
    run = Runs(Project(world.repo)).create("old").id
    old_place = world.home / "Library/Application Support/planexec"
    old_place.parent.mkdir(parents=True)
    (world.home / ".local/state/planexec").rename(old_place)

    assert Runs(Project(world.repo)).ids() == [run]
    assert "Application Support" not in str(Project(world.repo).worktrees)
