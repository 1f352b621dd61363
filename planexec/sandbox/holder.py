"""Keep a set of Linux namespaces alive until standard input closes.

Usage: python holder.py [private-network]

This runs as a script, as process 1 of its namespace. When it ends, the kernel ends every other process in there.
"""

import _socket  # `socket` takes as long to import as Python does to start
import fcntl
import signal
import struct
import sys

_SET_INTERFACE_FLAGS = 0x8914
_INTERFACE_UP = 0x1


def _bring_up_loopback() -> None:
    handle = _socket.socket()
    fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    handle.close()


if __name__ == "__main__":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the kernel reaps the orphans
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if "private-network" in sys.argv:
        _bring_up_loopback()
    print("ready", flush=True)
    sys.stdin.read()
