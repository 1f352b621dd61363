"""Take the environment's secrets out of the file that standard output goes to.

Usage: python scrub.py KEY_VARIABLE...

This runs as a script after a command has failed: Claude Code lets a hook change only the output of a success.
"""

import os
import sys

import psutil

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from planexec.config.credentials import Credentials

    credentials = Credentials(os.environ, sys.argv[1:])
    # By its name, since macOS opens /dev/stdout only as it is open already: for appending.
    for path in [file.path for file in psutil.Process().open_files() if file.fd == sys.stdout.fileno()]:
        with open(path, "r+b") as file:
            output = os.fsdecode(file.read())
            if credentials.appear_in(output):
                file.seek(0)
                file.write(os.fsencode(credentials.redact(output)))
                file.truncate()
