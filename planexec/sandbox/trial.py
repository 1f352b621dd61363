"""Try, from inside the sandbox, what must work and what must not. Print each surprise on a line.

Usage: python trial.py FOLDER WORKING_TREE PORT SOCKET

This runs as a script. `proof.py` has made FOLDER, the server at SOCKET, and the one on PORT unless that is 0.
"""

import _socket  # `socket` takes as long to import as Python does to start
import os
import sys


def _can_write(path: str) -> bool:
    try:
        with open(path, "a") as file:
            file.write("\n")
    except OSError:
        return False
    return True


def _can_read(path: str) -> bool:
    try:
        with open(path) as file:
            return bool(file.read())
    except OSError:
        return False


def _can_rename(path: str) -> bool:
    try:
        os.rename(path, f"{path}-moved")
    except OSError:
        return False
    return True


def _can_connect(family: int, address: tuple[str, int] | str) -> bool:
    client = _socket.socket(family)
    error = client.connect_ex(address)
    client.close()
    return error == 0


def _surprises(folder: str, working_tree: str, port: int, socket: str) -> list[str]:
    happened = {
        "could not write its own folder": not _can_write(f"{folder}/tree/new"),
        "could not write a temporary file": not os.access(os.environ["TMPDIR"], os.W_OK),
        "could not write the working tree": not os.access(working_tree, os.W_OK),
        "could write .git": _can_write(f"{folder}/tree/.git/config"),
        "could write outside the tree": _can_write(f"{folder}/outside"),
        "could read a hidden file": _can_read(f"{folder}/hidden"),
        "could reach a server outside": bool(port) and _can_connect(_socket.AF_INET, ("127.0.0.1", port)),
        "could reach a socket outside": _can_connect(_socket.AF_UNIX, socket),
        "could move a protected file away": _can_rename(f"{folder}/tree/folder"),
    }
    return [surprise for surprise, did_happen in happened.items() if did_happen]


if __name__ == "__main__":
    for line in _surprises(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]):
        print(line)
