"""The policy's log, a line an entry."""

import time
from collections.abc import Sequence

from planexec.store.audit import Entry
from planexec.ui.console import out, say
from planexec.ui.formats import model_pair


def show_audit(entries: Sequence[Entry]) -> None:
    if not entries:
        say(out, "Nothing is in the log.")
    for entry in entries:
        _show_entry(entry)


def _show_entry(entry: Entry) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at))
    style = "red" if entry.event == "deny" else ""
    detail = model_pair(entry.previous, entry.model)
    if entry.reason:
        detail += f": {entry.reason}"
    say(out, (when, "dim"), " ", (f"{entry.event:<8}", style), f" {detail} ", (f"[{entry.session}]", "dim"))
