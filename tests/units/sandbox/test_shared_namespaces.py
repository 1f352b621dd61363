"""The process table that a run's confined commands share."""

import subprocess
from contextlib import closing

import pytest

from planexec.sandbox.bubblewrap import SharedNamespaces


@pytest.fixture
def namespaces(sandbox_works):
    with closing(SharedNamespaces(private_network=True)) as namespaces:
        if not namespaces.words_to_enter():
            pytest.skip("`unshare` does not work here")
        yield namespaces


def run_in(namespaces, command):
    subprocess.run([*namespaces.words_to_enter(), "sh", "-c", command], check=True)


def test_a_command_that_has_ended_leaves_them_free(namespaces):
    run_in(namespaces, "true")
    assert not namespaces.are_in_use


def test_a_background_command_keeps_them_in_use_until_they_close(namespaces):
    run_in(namespaces, "setsid sleep 600 >/dev/null 2>&1 &")
    assert namespaces.are_in_use
    namespaces.close()
    assert not namespaces.are_in_use
