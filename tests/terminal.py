"""A real terminal, through tmux."""

import shlex
import subprocess

from world import wait_for


class Terminal:
    def __init__(self, folder, command, columns=100):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux")]
        line = f"unset COLUMNS LINES; trap : INT; {shlex.join(map(str, command))}; echo exit=$?; sleep 60"
        self._call("new-session", "-d", "-x", str(columns), "-y", "120", "sh", "-c", line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._call("kill-server")

    def _call(self, *words):
        return subprocess.run([*self._tmux, *words], check=True, capture_output=True, text=True).stdout

    @property
    def screen(self):
        return self._call("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, text, times=1):
        try:
            wait_for(lambda: self.screen.count(text) >= times)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}") from None

    def press(self, *keys):
        self._call("send-keys", *keys)

    @property
    def title(self):
        return self._call("display-message", "-p", "#{pane_title}")
