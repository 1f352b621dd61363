"""The relay behind `--patient`: it stands between Claude Code and the API, and batches the planner's requests.

Start at `relay.py`. This file has only what every run may import, because the API's client takes seconds to load.
"""

from pathlib import Path
from typing import Any

from msgspec import Struct

from planexec.results import Finding

Json = dict[str, Any]

WITHOUT_PATIENT = "Run it with --no-patient, or see docs/cost.md."
UNCOUNTED = "uncounted-batch"
UNDELETED = "undeleted-batch"


class RelayAccess(Struct, frozen=True):
    """What a Claude Code process needs in order to use the relay."""

    variables: dict[str, str]
    """They hold a secret, so they must stay off the command line."""
    private_folder: Path
    restoring_script: str
    """Gives the programs that Claude Code starts the user's own variables back."""


def uncounted_warning(batch: str, *, can_resume: bool) -> Finding:
    """Return the receipt's warning of a batch whose result, and so whose cost, is not known."""
    message = f"the batch {batch} has not been collected, so whatever it is billed is not on this receipt"
    if can_resume:
        message += " until the run is resumed"
    return Finding("warning", UNCOUNTED, None, message)
