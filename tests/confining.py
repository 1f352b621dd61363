"""What the tests of the sandbox share."""

import functools
import os
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from world import FIX, PASS, bash

from planexec.config.schema import Settings
from planexec.project import Project
from planexec.sandbox.confinement import Unavailable
from planexec.sandbox.sandbox import Sandbox
from planexec.testing import call
from planexec.testing.messages import blocks_in

MUST_WORK = bool(os.environ.get("REQUIRE_SANDBOX"))
"""Set by .ci/run. It is read on import, since each test then clears the environment."""


@functools.cache
def why_no_sandbox():
    with tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Project(folder), Settings(), Path(folder, "sandbox"))
        try:
            sandbox.turn_on()
        except Unavailable as why:
            return str(why)
        finally:
            sandbox.close()
    return None


def require_sandbox():
    reason = why_no_sandbox()
    if reason and MUST_WORK:
        pytest.fail(reason)
    if reason:
        pytest.skip(reason)


def unconfined(command):
    return call("Bash", command=command, dangerouslyDisableSandbox=True)


def execute(world, *calls, **options):
    """Hand off the usual plan to an executor that makes these calls first. A string is a shell command."""
    replies = [bash(made) if isinstance(made, str) else made for made in calls]
    world.script(haiku=[PASS, *replies, FIX])
    return world.handoff(**options)


def output_of(world, command):
    """Return what the model was shown for a command."""
    for request in reversed(world.api.requests):
        content = list(blocks_in(request.messages))
        ids = [block["id"] for block in content if block.get("input", {}).get("command") == command]
        for block in content:
            if block.get("tool_use_id") in ids:
                return str(block["content"])
    raise AssertionError(f"no model ran {command}")


@contextmanager
def listening():
    """Yield the port of a server on this machine's own loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def connect_to(port):
    return f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""


def processes_in(folder):
    """Return the command lines of the other processes that work in `folder`."""
    found = []
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if process.info["cwd"] == str(folder) and process.pid != os.getpid():
            found.append(process.info["cmdline"])
    return found
