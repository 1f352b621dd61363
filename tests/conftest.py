import gc
import os

import pytest
from confining import require_sandbox
from hypothesis import settings
from world import World

from planexec.config.credentials import OWN_KEY
from planexec.testing import ScriptedApi, say

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the garbage collector the modules and the collected tests, which it would walk again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def api(request, tmp_path, monkeypatch):
    """No test can spend: each sees only a temporary home, a dummy key and the scripted API."""
    if request.node.get_closest_marker("live"):
        if not os.environ.get(OWN_KEY):  # any other key or login may be there for another purpose
            pytest.skip(f"it spends money, and only from {OWN_KEY}")
        yield None
        return
    with ScriptedApi(lambda _: say("Done.")) as scripted:
        (home := tmp_path / "home").mkdir()
        allowed = scripted.environment(home)
        for name in os.environ.keys() - allowed.keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in allowed.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def world(api, tmp_path, monkeypatch):
    made = World(api, tmp_path.resolve())
    monkeypatch.chdir(made.repo)
    return made


@pytest.fixture
def sandbox_works():
    """Skip the test where commands cannot be confined; under .ci/run, fail it."""
    require_sandbox()


@pytest.fixture
def submodule(world):
    library = world.home / "library"
    world.write({"lib.txt": "library\n"}, library)
    world.git("init", "-q", cwd=library)
    world.git("add", "-A", cwd=library)
    world.git("commit", "-qm", "Library", cwd=library)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor")
    world.commit()


@pytest.fixture
def no_private_requests(monkeypatch):
    """Send each private request under a name that Claude Code does not know, as if it had been removed."""
    from planexec.claude import process

    send = process._request

    async def send_misnamed(client, request, **options):
        return await send(client, request | {"subtype": f"former_{request['subtype']}"}, **options)

    monkeypatch.setattr(process, "_request", send_misnamed)
