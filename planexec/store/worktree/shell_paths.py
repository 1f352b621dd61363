"""Finding the absolute paths that lead into one folder, and pointing them at another."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from planexec.store.worktree.shell_text import Edit, Unquoted, edit_command

_PATH_START = re.compile(
    r"""
    (?: (?<![\w.~/*})-])            # not in the middle of another path,
      | (?<=\s-[A-Za-z])            # or after a short option, as in -I/repo/include,
      | (?<=:-)                     # in a default, as in ${ROOT:-/repo},
      | (?<=file://) )              # or in a URL
    (?: (?P<home> ~ | \$HOME | \$\{HOME\} ) (?![\w.+-])
      | /(?!/) )
    """,
    re.VERBOSE,
)
# Besides a slash, what may follow a path inside one word, as in `PATH=/repo:/bin` or `"open('/repo')"`.
_AFTER_PATH = r"""\s'"`:;,=&|<>()\]}"""
_NAME_END = re.compile(rf"[/{_AFTER_PATH}]|\Z")
_PATH_END = re.compile(f"[{_AFTER_PATH}]")
# These lead somewhere else in each process: /dev/stdout may be a file in the project, but only for planexec.
_PER_PROCESS = ("/dev/std", "/dev/fd/", "/proc/")


class PathRewriter:
    """Points paths under `old_root`, by any spelling, at `new_root`.

    `stays` is asked about each, by its path from the root, and may keep it where it is.
    """

    def __init__(self, old_root: Path, new_root: Path, stays: Callable[[str], bool] = lambda _: False) -> None:
        self._old_root = old_root.resolve()
        self._new_root = new_root.resolve()
        self._stays = stays

    def rewrite(self, command: str) -> str:
        """Rewrite the paths in a shell command."""
        if not _PATH_START.search(command):
            return command
        return edit_command(command, self._find_edits)

    def rewrite_path(self, path: str) -> str:
        """Rewrite one path that is not quoted in any way."""
        if not path.startswith("/"):
            return path
        found = self._find_root(path)
        if found is None:
            return path
        length, replacement = found
        return replacement + path[length:]

    def _find_edits(self, command: Unquoted) -> Iterator[Edit]:
        edited_up_to = 0
        for opening in _PATH_START.finditer(command.text):
            start = opening.start()
            if start < edited_up_to:
                continue
            written = command.text[start : command.word_end(start)]
            expanded = written
            if opening["home"]:
                expanded = str(Path.home()) + written.removeprefix(opening["home"])
            found = self._find_root(expanded, not_before=len(expanded) - len(written) + len(opening[0]))
            if found is None:
                continue
            length, replacement = found
            rest = expanded[length:]
            edited_up_to = start + len(written) - len(rest)
            yield Edit(start, edited_up_to, replacement)

    def _find_root(self, text: str, not_before: int = 1) -> tuple[int, str] | None:
        """Return how much of `text` leads into the old root and what to put there, or None to leave it alone."""
        if text.startswith(_PER_PROCESS):
            return None
        for name_end in _NAME_END.finditer(text, not_before):
            beginning = text[: name_end.start()]
            rest = text[name_end.start() :]
            if not os.path.exists(beginning):
                if name_end[0] == "/":
                    return None
                continue
            real = Path(os.path.realpath(beginning))
            if not real.is_relative_to(self._old_root) or _is_part_of_longer_name(beginning, rest):
                continue
            if not self._should_move(real, rest):
                return None
            return len(beginning), str(self._new_root / real.relative_to(self._old_root))
        return None

    def _should_move(self, beginning: Path, rest: str) -> bool:
        whole = f"{beginning}{rest}"
        is_in_new_root = whole.startswith(str(self._new_root)) and _NAME_END.match(whole, len(str(self._new_root)))
        if is_in_new_root and self._new_root.is_relative_to(self._old_root):
            return False
        if not os.path.lexists(whole):
            whole = str(beginning) + _PATH_END.split(rest)[0]
        path = Path(os.path.normpath(whole))
        if not path.is_relative_to(self._old_root):
            return False  # as in /repo/../other
        return not self._stays(str(path.relative_to(self._old_root)))


def _is_part_of_longer_name(beginning: str, rest: str) -> bool:
    """Return whether the text goes on to name a neighbour, as "/srv/repo copy/src" does after "/srv/repo"."""
    for name_end in _NAME_END.finditer(rest):
        if name_end.start() > 0 and os.path.lexists(beginning + rest[: name_end.start()]):
            return True
        if name_end[0] == "/":
            break
    return False
