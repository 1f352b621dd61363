"""The plugin's slash commands. Each runs the command line and shows what that says, with no request to a model."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from planexec.board import Board
from planexec.config.credentials import OWN_KEY
from planexec.errors import Invalid
from planexec.hook.session import starting_folder

_KEY_OPTION = "CLAUDE_PLUGIN_OPTION_API_KEY"
# By these, a run's own Claude Code would take itself for a part of the session.
_SESSIONS_VARIABLES = (
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_PLUGIN_",
    "CLAUDE_PROJECT_DIR",
)
_NO_PLAN = "This session has not presented a plan. Have it plan, or name a file: /planexec:handoff PLAN.md"
_CARRIED_OUT = (
    "This plan has been carried out. Ask for more with /planexec:tell, or do it again: /planexec:handoff {plan}"
)


class SlashCommands:
    def __init__(self, event: dict[str, Any]) -> None:
        self._session = event["session_id"]
        self._board = Board(self._session)
        self._cwd = starting_folder(event)
        self._text = event.get("command_args") or ""

    @property
    def _run(self) -> str:
        if run := self._board.read("run"):
            return run
        raise Invalid("This session has handed nothing off.", "For another run, use planexec in a terminal.")

    def handoff(self) -> str:
        from planexec.config.load import load
        from planexec.files import read_text
        from planexec.hook.plan_export import executor_of, save_plan
        from planexec.policy import trust

        config = load(self._cwd)
        words = [os.path.expanduser(word) for word in shlex.split(self._text)]
        begins_with_a_plan = words and not words[0].startswith("-")
        if not (begins_with_a_plan or any(word.endswith(".md") for word in words)):
            draft = self._board.read("draft")
            if not draft:
                return _NO_PLAN
            plan = save_plan(read_text(Path(draft)), "", config)
            shown = config.project.display(plan)
            if self._has_carried_out(shown):
                return _CARRIED_OUT.format(plan=shlex.quote(shown))
            words.insert(0, str(plan))
        if not any(word.startswith("--preset") for word in words):
            words = ["--exec", executor_of(config), *words]
        if "--trust" in words:  # the only way to agree in here, so it lasts as agreeing at a terminal does
            trust.remember(config.project, trust.items_of(config))
        self._board.write("offer", "")
        self._board.clear_old_sessions()
        return self._start("handoff", *words)

    def tell(self) -> str:
        """Pass a message on to the run or, if that has stopped short, carry it on with the message."""
        from planexec.store.runs import Runs

        folder = Runs.near(self._cwd).find(self._run)
        if folder.is_running() or not self._text.strip():
            return self._text_of("tell", "--run", folder.id, "--", self._text)
        if folder.result().exit_code:
            return self._start("resume", folder.id, f"--answer={self._text}")
        return self._start("follow", "--run", folder.id, "--", self._text)

    def status(self) -> str:
        return self._on_the_run("show")

    def stop(self) -> str:
        return self._on_the_run("stop")

    def undo(self) -> str:
        words = shlex.split(self._text)
        if all(word.startswith("-") for word in words):  # they name no run
            words.insert(0, self._latest_with_changes())
        said = self._text_of("undo", *words)
        self._board.write("news", f"The user has run `planexec undo`, which said:\n{said}")
        return said

    def _latest_with_changes(self) -> str:
        """Return this session's run or, for a follow-up that changed nothing, the run before."""
        from planexec.store.runs import Runs

        runs = Runs.near(self._cwd)
        folder = runs.find(self._run)
        while not folder.is_running():
            result = folder.result()
            if result.changed or not result.parent:
                break
            folder = runs.find(result.parent)
        return folder.id

    def _has_carried_out(self, plan: str) -> bool:
        """Say whether this session's runs began with this plan, and finished it."""
        from planexec.store.runs import Runs
        from planexec.workspace import family

        runs = Runs.near(self._cwd)
        run = self._board.read("run")
        if run not in runs.ids():
            return False
        first = family.members(runs, runs.find(run))[0].result
        is_all_done = first.exit_code == 0 and len(first.steps_done) == len(first.steps)
        return first.plan == plan and is_all_done and not first.undone

    def _on_the_run(self, command: str) -> str:
        return self._text_of(command, self._run, *shlex.split(self._text))

    def _start(self, command: str, *words: str) -> str:
        done = self._planexec(command, "--detach", "--json", *words)
        if not done.stdout.startswith("{"):  # as after --help
            return _printed_by(done)
        reply = json.loads(done.stdout)
        if "phases" in reply:  # it has ended already
            return f"{reply['status']}: {reply['error'] or 'see /planexec:status'}"
        return (
            f"{reply['executor']} is at work in the background. Paid by: {reply['payer']}."
            " See /planexec:tell, :status, :stop and :undo."
        )

    def _text_of(self, *words: str) -> str:
        return _printed_by(self._planexec(*words))

    def _planexec(self, *words: str) -> subprocess.CompletedProcess[str]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_SESSIONS_VARIABLES)}
        environment["PLANEXEC_SESSION"] = self._session
        if key := os.environ.get(_KEY_OPTION):
            environment[OWN_KEY] = key
        program = [sys.executable, "-P", "-m", "planexec", *words]
        return subprocess.run(
            program, cwd=self._cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )


def _printed_by(done: subprocess.CompletedProcess[str]) -> str:
    return f"{done.stdout}{done.stderr}".strip()


def run_command(event: dict[str, Any]) -> dict[str, Any]:
    name = event["command_name"].removeprefix("planexec:")
    return {"continue": False, "stopReason": getattr(SlashCommands(event), name)()}
