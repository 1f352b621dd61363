"""Breaks a worktree's files for a moment, to see whether the checks notice. The real ones wait beside the worktree."""

import os
from collections.abc import Iterable
from pathlib import Path

from planexec.store.copies.copying import delete

BROKEN = b') ( "broken on purpose by planexec\n'
"""No language can parse this."""


def break_files(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        file = root / path
        if file.is_file() and not file.is_symlink():
            kept = _waiting_room(root) / path
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.rename(kept)
            file.write_bytes(BROKEN)


def mend(root: Path) -> None:
    """Put the real files back, if any are waiting. They must be newer than what was built from the broken ones."""
    room = _waiting_room(root)
    for folder, _, names in os.walk(room):
        for name in names:
            kept = Path(folder, name)
            file = root / kept.relative_to(room)
            file.parent.mkdir(parents=True, exist_ok=True)
            kept.touch()
            kept.replace(file)
    delete(room)


def _waiting_room(root: Path) -> Path:
    return root.with_name(f".{root.name}.unbroken")
