"""The menu after a run: one key to see the diff, follow up, apply, commit, undo or leave."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio

from planexec.cli import history
from planexec.cli.exits import show_error, show_next, show_result
from planexec.errors import Status, Stop
from planexec.files import read_text
from planexec.results import UNCLAIMED, Result
from planexec.store.runs import Runs
from planexec.ui.asking import ask_for_text, choose, edit, show_in_pager
from planexec.ui.console import err, out, say, show_diff
from planexec.ui.next_steps import Action, next_actions
from planexec.ui.wording import one_line
from planexec.workspace import family
from planexec.workspace.workspace import Workspace, open_for_reading

_LEAVE = "leave"


class Menu:
    """Offers what can be done with a run. It moves on to each follow-up, and back when one is undone."""

    def __init__(self, result: Result, follow: Callable[..., Result]) -> None:
        """`follow` is `planexec.follow`, in the live view."""
        self._result = result
        self._follow = follow
        self._runs = Runs.near(Path.cwd())
        self._is_committed = False

    def run(self) -> int:
        """Offer the menu until the user is done, and return the exit code of the run that it was last about."""
        with suppress(KeyboardInterrupt):
            while action := self._ask():
                self._act(action)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if not sys.stderr.isatty():
            _discard_stderr()
        elif not self._is_committed:
            show_next(self._result)
        return self._result.exit_code

    def _ask(self) -> Action | None:
        actions = next_actions(self._result)
        # Whoever interrupts a run wants the shell back.
        if not actions or self._is_committed or self._result.status is Status.INTERRUPTED:
            return None
        labels = [*actions, _LEAVE]
        signal.signal(signal.SIGHUP, _interrupt)  # each time, since a follow-up resets it
        try:
            err.print()
            key = anyio.run(choose, *labels)
        except (Stop, OSError):  # the input was closed, or the terminal is gone
            return None
        return next((action for action in actions if action.startswith(key)), None)

    def _act(self, action: Action) -> None:
        """Do what was chosen. A refusal is shown, and leads back to the menu."""
        try:
            match action:
                case Action.DIFF:
                    self._page_diff()
                case Action.FOLLOW:
                    self._follow_up()
                case Action.APPLY:
                    history.apply(self._result.run)
                    self._turn_to(self._result.run)
                case Action.COMMIT:
                    history.commit_run(self._result.run, confirm=_confirm_message)
                    self._is_committed = True
                case Action.UNDO:
                    self._undo()
        except Stop as stop:
            if stop.status is Status.INTERRUPTED:
                raise KeyboardInterrupt from None
            show_error(stop.status, str(stop))
        except OSError:
            if sys.stderr.isatty():  # otherwise the terminal is gone, which the next question finds too
                raise

    def _page_diff(self) -> None:
        """Show what a commit would hold: the changes of the run and of each follow-up, in order."""
        folders = family.standing(self._runs, self._runs.find(self._result.run))
        with out.capture() as rendered:
            for folder in folders:
                journal = open_for_reading(folder)
                if len(folders) > 1:
                    task = one_line(journal.result.task) or folder.id
                    say(out, (f"● {task}", "bold cyan"))
                workspace = Workspace(journal)
                show_diff(workspace.diff(workspace.all_changes()))
                if unclaimed := workspace.unclaimed():
                    say(out, (f"● Unclaimed: {UNCLAIMED}", "bold yellow"))
                    show_diff(workspace.diff(unclaimed))
        show_in_pager(rendered.get())

    def _follow_up(self) -> None:
        request = anyio.run(ask_for_text, "What else?")
        if not request:
            return
        result = self._follow(request, run=self._result.run)
        if result.run:
            self._result = result
        show_result(result, as_json=False)

    def _undo(self) -> None:
        history.undo(self._result.run)
        self._turn_to(self._result.run)
        if self._result.undone and self._result.parent:
            self._turn_to(self._result.parent)
            say(err, f"Back at run {self._result.run}.")

    def _turn_to(self, run: str | None) -> None:
        self._result = self._runs.find(run).result()


def _confirm_message(message: str) -> str:
    """Show a commit's message, and return it as the user wants it. Raise Stop if they want no commit."""
    while True:
        err.rule(style="dim")
        say(err, message.rstrip())
        err.rule(style="dim")
        key = anyio.run(choose, "yes, commit", "edit the message", "no")
        if key == "y":
            return message
        if key == "n":
            raise Stop(Status.OK, "Nothing was committed.")
        with tempfile.TemporaryDirectory(prefix="planexec-") as folder:
            file = Path(folder, "COMMIT_EDITMSG")
            file.write_text(message, errors="replace")
            anyio.run(edit, file)
            message = read_text(file)


def _interrupt(*_: object) -> None:
    """Treat a hang-up like Ctrl-C. Only the first, since both the kernel and the shell may send one."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # The event loop turns this into a cancellation. An exception from here could strand one of its tasks for ever.
    signal.raise_signal(signal.SIGINT)


def _discard_stderr() -> None:
    """Keep Python from exiting with 120 because it cannot flush to a terminal that is gone."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stderr.fileno())
