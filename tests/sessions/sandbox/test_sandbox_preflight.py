"""Whether a run has a sandbox, and what it does without one."""

import os
import sys

import pytest
from confining import execute

from planexec.sandbox import launchers

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it stands in for bubblewrap")
FAILS = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
CONFINES_NOTHING = 'while [ "$1" != --chdir ]; do shift; done; cd "$2"; shift 3; exec "$@"'


def put_on_path(world, monkeypatch, name, script):
    world.write({f"bin/{name}": f"#!/bin/sh\n{script}\n"}, world.home)
    (world.home / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{world.home / 'bin'}:{os.environ['PATH']}")


def test_doctor_says_that_the_sandbox_works(world, sandbox_works):
    _, diagnosis = world.json("doctor")
    [finding] = [finding for finding in diagnosis["findings"] if finding["code"] == "sandbox"]
    assert finding["level"] == "info"
    assert world.api.exchanges == []


@on_linux
def test_without_a_sandbox_commands_are_denied_and_the_receipt_says_why(world, monkeypatch):
    put_on_path(world, monkeypatch, "bwrap", FAILS)
    result = execute(world, "python3 -c 1")
    assert (result.status, result.sandbox, result.denials) == ("verified", None, ["Bash(python3 -c 1)"])
    assert "Sandbox   off, because bubblewrap does not work (bwrap: setting up uid map" in world.cli("show").stdout


@on_linux
def test_a_required_sandbox_that_confines_nothing_is_refused_before_any_request(world, monkeypatch):
    put_on_path(world, monkeypatch, "bwrap", CONFINES_NOTHING)
    result = execute(world, sandbox="required")
    assert (result.status, world.api.exchanges) == ("invalid", [])
    assert "could write .git" in result.error


def test_a_claude_code_that_skips_the_wrapper_is_found_out(world, monkeypatch):
    monkeypatch.setattr(launchers, "_PREFIX_VARIABLE", "A_NAME_THAT_IS_NOT_READ")
    result = execute(world, sandbox="required")
    assert (result.status, world.api.exchanges) == ("invalid", [])
    assert "does not call planexec's wrapper" in result.error


@on_linux
def test_commands_are_still_confined_where_they_cannot_share_a_network(world, monkeypatch, sandbox_works):
    put_on_path(world, monkeypatch, "unshare", "exit 1")
    result = execute(world, "touch inside ~/outside")
    assert "no background commands" in result.sandbox_note
    assert result.unclaimed == ["inside"]
    assert not (world.home / "outside").exists()


def test_doctor_refuses_an_old_git(world, monkeypatch):
    put_on_path(world, monkeypatch, "git", "echo git version 2.25.1")
    done = world.cli("doctor")
    assert done.returncode == 2
    assert "git version 2.25.1 is too old" in done.stdout
