"""A real terminal, through tmux."""

import shlex
import subprocess
import tempfile

from world import wait_for


class Terminal:
    def __init__(self, command, columns=80):
        self._sockets = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._sockets.name}/tmux"]
        command_line = shlex.join(str(word) for word in command)
        # The shell outlives Ctrl-C and the command, so that the exit code and the screen can still be read.
        script = f"unset COLUMNS LINES; trap : INT; {command_line}; echo exit=$?; sleep 60"
        self._call("new-session", "-d", "-x", str(columns), "-y", "120", "sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._call("kill-server")
        self._sockets.cleanup()

    def _call(self, *words):
        done = subprocess.run([*self._tmux, *words], check=True, capture_output=True, text=True)
        return done.stdout

    @property
    def screen(self):
        """Return all that was printed, with wrapped lines joined."""
        return self._call("capture-pane", "-p", "-J", "-S", "-")

    @property
    def coloured_screen(self):
        return self._call("capture-pane", "-p", "-e", "-S", "-")

    def expect(self, text, times=1):
        """Wait until `text` has been printed so many times."""
        try:
            wait_for(lambda: self.screen.count(text) >= times)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}") from None

    def press(self, *keys):
        self._call("send-keys", *keys)

    def paste(self, text, *, is_bracketed=True):
        self._call("set-buffer", text)
        self._call("paste-buffer", *(["-p"] if is_bracketed else []))

    @property
    def title(self):
        return self._call("display-message", "-p", "#{pane_title}")
