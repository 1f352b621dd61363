"""The relay's HTTP server, which answers on loopback and only to those who know a session's secret."""

import logging
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import anyio
import uvicorn
from anyio.abc import TaskGroup
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from planexec.claude.relay.messages import IncomingRequest, Reply, is_end_to_end
from planexec.claude.relay.upstream import LOOPBACK

Handler = Callable[[IncomingRequest, Reply], Awaitable[None]]

_IDLE_CONNECTION_SECONDS = 24 * 3600
"""Were we to close an idle connection, Claude Code might be sending on it at that moment."""

# uvicorn logs each response that is left unfinished on purpose, and Python would print that over the live view.
logging.getLogger("uvicorn").addHandler(logging.NullHandler())


class Server:
    def __init__(self, port: int, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._host = f"{LOOPBACK}:{port}"
        self._handlers: dict[str, Handler] = {}

    def add_route(self, handler: Handler) -> str:
        """Return a base URL that nobody can guess, whose requests go to `handler`."""
        secret = secrets.token_urlsafe(32)
        self._handlers[secret] = handler
        return f"http://{self._host}/{secret}"

    def remove_route(self, url: str) -> None:
        self._handlers.pop(url.rpartition("/")[2], None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        secret, _, path = scope["raw_path"].removeprefix(b"/").partition(b"/")
        handler = self._handler_for(secret)
        is_from_a_browser = "origin" in request.headers or request.headers.get("host") != self._host
        if handler is None or is_from_a_browser:
            await PlainTextResponse("Forbidden", 403)(scope, receive, send)
            return

        target = "/" + path.decode("latin-1")
        if scope["query_string"]:
            target += "?" + scope["query_string"].decode("latin-1")
        names = filter(is_end_to_end, request.headers.keys())
        headers = {name: ", ".join(request.headers.getlist(name)) for name in names}
        try:
            incoming = IncomingRequest(request.method, target, headers, await request.body())
            await _handle_while_connected(handler, incoming, receive, send)
        except ClientDisconnect:
            pass
        except Exception as bug:
            self._tasks.start_soon(_raise, bug)  # uvicorn would make it look like a fault of the API's

    def _handler_for(self, secret: bytes) -> Handler | None:
        for known, handler in self._handlers.items():
            if secrets.compare_digest(known.encode(), secret):
                return handler
        return None


async def _handle_while_connected(handler: Handler, incoming: IncomingRequest, receive: Receive, send: Send) -> None:
    """Stop as soon as Claude Code hangs up, so that the API stops writing a response that nobody reads."""
    async with anyio.create_task_group() as group:

        async def watch() -> None:
            await receive()  # after the body, only the end of the connection is left to hear of
            group.cancel_scope.cancel()

        group.start_soon(watch)
        await handler(incoming, Reply(send, is_stream=incoming.wants_stream))
        group.cancel_scope.cancel()


async def _raise(error: Exception) -> None:
    raise error


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are for the run to handle

    async def serve_until_told(self, listener: socket.socket) -> None:
        with anyio.CancelScope(shield=True):
            await self.serve([listener])


def _config_for(server: Server) -> uvicorn.Config:
    return uvicorn.Config(
        server,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=1,
    )


@asynccontextmanager
async def serve() -> AsyncIterator[Server]:
    """Serve on a free port for the length of a block. Cancelling the block does not cut its clean-up off."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        async with anyio.create_task_group() as group:
            server = Server(listener.getsockname()[1], group)
            running = _Uvicorn(_config_for(server))
            group.start_soon(running.serve_until_told, listener)
            try:
                yield server
            finally:
                running.should_exit = True
