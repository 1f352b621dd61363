"""`--detach`: a run in a process of its own, which outlives the terminal or the hook that started it.

The command starts `serve`, gives it the call to make, and waits for one line in reply.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec

from planexec.cli.exits import finish, print_ok
from planexec.cli.options import Flags
from planexec.errors import Status, Stop
from planexec.results import BatchResults, Result

if TYPE_CHECKING:
    from planexec.events import Event
    from planexec.store.state import RunState


class Call(msgspec.Struct):
    function: str
    """Of `planexec.aio`."""
    arguments: Sequence[Any]
    options: dict[str, Any]


class Begun(msgspec.Struct, tag=True):
    run: str
    executor: str
    payer: str


class Finished(msgspec.Struct, tag=True):
    result: Result


def start(function: str, arguments: Sequence[Any], flags: Flags, choices: dict[str, Any], *, as_json: bool) -> NoReturn:
    """Exit with the run's id once nothing can refuse it any more, or else with the refusal."""
    if not choices["trust"]:
        _ask_for_trust(flags)
    call = msgspec.json.encode(Call(function, arguments, flags | choices), enc_hook=os.fspath)
    program = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    answer = subprocess.run(program, input=call, capture_output=True, start_new_session=True)
    if not answer.stdout:
        cause = f"The detached run crashed. {answer.stderr.decode(errors='replace').strip()}"
        raise Stop(Status.CRASHED, cause, "Try it without --detach.")

    reply = msgspec.json.decode(answer.stdout, type=Begun | Finished)
    if isinstance(reply, Finished):
        finish(reply.result, as_json)
    if as_json:
        print_ok(**msgspec.structs.asdict(reply))
    else:
        print(reply.run)
        print(f"Paid by: {reply.payer}. See `planexec show`, `planexec tell` and `planexec stop`.", file=sys.stderr)
    sys.exit(0)


def _ask_for_trust(flags: Flags) -> None:
    """Ask now, if a person is there, since the run will have nobody to ask."""
    from planexec.cli.terminal import can_ask

    if not can_ask():
        return
    from functools import partial
    from pathlib import Path

    import anyio

    from planexec.config.load import load
    from planexec.ui.live import LiveView
    from planexec.ui.terminal_user import TerminalUser
    from planexec.workflow.admission import settle_trust

    anyio.run(partial(settle_trust, load(Path.cwd(), flags), TerminalUser(LiveView()), granted=False))


class _Reporter:
    """Gives the waiting command its one reply, and keeps a Claude Code session that asked for the run informed."""

    def __init__(self) -> None:
        self._has_replied = False
        self._session = os.environ.pop("PLANEXEC_SESSION", None)

    def watch(self, state: "RunState", event: "Event") -> None:
        from planexec.ui.board import post_progress
        from planexec.ui.log import describe_payers

        if self._session:
            post_progress(self._session, state, event)
        phase = state.activity.phase
        has_begun = phase in ("plan", "check", "execute", "wait") or (phase == "verify" and state.execution.has_begun)
        if has_begun and not self._has_replied and state.result.payer:
            setup = state.setup
            payer = describe_payers(state.result.payer, setup.models, setup.settings)
            self.reply(Begun(setup.started.chain or state.folder.id, str(setup.models.executor), payer))

    def reply(self, reply: Begun | Finished) -> None:
        """Reply unless that has been done, and let go of the pipes, which ends the command's wait."""
        if self._has_replied:
            return
        self._has_replied = True
        with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(reply))
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, sys.stdout.fileno())
        os.dup2(nowhere, sys.stderr.fileno())


def serve() -> None:
    call = msgspec.json.decode(sys.stdin.buffer.read(), type=Call)
    if os.fork():  # an orphan is spared when a hook's descendants are killed
        os._exit(0)

    from planexec import api

    reporter = _Reporter()
    outcome = getattr(api, call.function)(*call.arguments, watch=reporter.watch, **call.options)
    if isinstance(outcome, BatchResults):
        outcome = outcome.whole or outcome[0]
    reporter.reply(Finished(outcome))
