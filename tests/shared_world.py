"""For module-scoped fixtures, which let several tests look at one finished run."""

import os
from contextlib import chdir, contextmanager
from unittest import mock

from world import World

from planexec.testing import ScriptedApi, say


@contextmanager
def shared_world(tmp_path_factory):
    """Yield a World that is as isolated as the `api` fixture's, which a module-scoped fixture cannot use."""
    folder = tmp_path_factory.mktemp("shared").resolve()
    home = folder / "home"
    home.mkdir()
    with ScriptedApi(lambda _: say("Done.")) as api, mock.patch.dict(os.environ, api.environment(home), clear=True):
        world = World(api, folder)
        with chdir(world.repo):
            yield world
