"""Passes a request on to the API as it came, and its response back as it comes."""

from collections.abc import Callable

import anyio
import httpx2

from planexec.relay.incoming import IncomingRequest, is_end_to_end
from planexec.relay.outcomes import HttpError
from planexec.relay.reply import Reply
from planexec.relay.upstream import Upstream


class Forwarder:
    def __init__(self, upstream: Upstream, http: httpx2.AsyncClient) -> None:
        self._upstream = upstream
        self._http = http

    async def forward(
        self, request: IncomingRequest, reply: Reply, on_success: Callable[[], None] | None = None
    ) -> None:
        """`on_success` is called before Claude Code hears anything of a response that the API has granted."""
        headers = {name.encode("latin-1"): value.encode("latin-1") for name, value in request.headers.items()}
        if reply.has_begun:
            headers[b"accept-encoding"] = b"identity"  # it has to follow our own pings
        url = self._upstream.base_url + request.target
        outgoing = httpx2.Request(request.method, url, headers=headers, content=request.body)
        try:
            response = await self._http.send(outgoing, stream=True)
        except httpx2.TransportError as error:
            await reply.send_error(HttpError.of_no_connection(self._upstream.name, error))
            return
        try:
            if on_success and response.is_success:
                on_success()
            await _copy(response, reply)
        except httpx2.TransportError:
            pass  # the unfinished reply drops Claude Code's connection, as the API has dropped ours
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()


async def _copy(response: httpx2.Response, reply: Reply) -> None:
    if not reply.has_begun:
        headers = [(name, value) for name, value in response.headers.raw if is_end_to_end(name.decode("latin-1"))]
        await reply.begin(response.status_code, headers)
    elif not response.is_success:
        await reply.send_error(HttpError(response.status_code, await response.aread()))
        return
    async for chunk in response.aiter_raw():
        await reply.write(chunk)
    await reply.end()
