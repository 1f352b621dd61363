"""Calls `planexec.handoff` with the JSON options on stdin, and prints its result and its checks as JSON.

It is a process of its own because the SDK passes the caller's whole environment on.
"""

import json
import sys

import planexec


def main() -> None:
    options = json.load(sys.stdin)
    path = options.pop("path")
    checks = []

    def note_check(event: planexec.Event) -> None:
        if type(event).__name__ == "ToolUsed" and event.tool in ("Check", "Evidence"):
            checks.append({"command": event.detail, "at": event.at})

    result = planexec.handoff(path, on_event=note_check, **options)
    doubts = [doubt.reason for doubt in result.doubts]
    json.dump({"status": result.status, "doubts": doubts, "error": result.error, "checks": checks}, sys.stdout)


if __name__ == "__main__":
    main()
