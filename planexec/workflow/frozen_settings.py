"""The settings of a run that is resumed or followed up."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from planexec.config.load import load
from planexec.config.schema import Settings
from planexec.errors import Invalid
from planexec.store.state.setup import Setup


def settings_with(flags: Mapping[str, Any], setup: Setup) -> Settings:
    """Return the settings as the journal froze them, bar the flags given now."""
    settings = setup.settings
    if flags:
        flagged = load(setup.origin.workdir, flags).settings
        given = {key: getattr(flagged, key) for key in flags}
        settings = replace(settings, **given)
    if "exec" in flags:
        settings = settings.with_executor(settings.exec, keep_route="via" in flags)
    if settings.policy:
        # An exception granted since is the way out of a refusal.
        with suppress(Invalid):
            current = load(setup.origin.workdir).settings.policy or settings.policy
            settings = replace(settings, policy=replace(settings.policy, exceptions=current.exceptions))
    return settings
