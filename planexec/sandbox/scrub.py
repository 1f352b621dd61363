"""Overwrite the values of some variables in the file that standard output goes to.

Usage: python scrub.py NAME...

This runs as a script after a command has failed: Claude Code lets a hook change only the output of a success.
"""

import mmap
import os
import sys


def _scrub(output: mmap.mmap, secret: bytes) -> None:
    start = output.find(secret, 0)
    while start >= 0:
        output[start : start + len(secret)] = b"[redacted]".ljust(len(secret), b"*")[: len(secret)]
        start = output.find(secret, start + len(secret))


if __name__ == "__main__":
    try:
        with open("/dev/stdout", "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            for name in sys.argv[1:]:
                if os.environ.get(name):
                    _scrub(content, os.fsencode(os.environ[name]))
    except (OSError, ValueError):  # it is empty, or is no file that can be opened again
        pass
