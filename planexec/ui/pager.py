"""Long output, a screen at a time."""

import os
import signal
import subprocess

from planexec.ui.console import err, out
from planexec.ui.messages import show_warning

_LESS_OPTIONS = "FRX"  # as git sets them: quit if it fits the screen, show colours, and leave the text there
_CANNOT_RUN = (126, 127)


def page(rendered: str) -> None:
    """Show text that is ready for the terminal in the user's pager, and wait until that is closed."""
    pager = os.environ.get("PAGER") or "less"
    environment = {"LESS": _LESS_OPTIONS, **os.environ}
    # Ctrl-C is the pager's to handle. To kill it would leave the terminal in its mode.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        done = subprocess.run(pager, shell=True, input=rendered.encode(), env=environment)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if done.returncode in _CANNOT_RUN:
        out.file.write(rendered)
        show_warning(err, f"{pager} could not be run. Set $PAGER to see a screen at a time.")
