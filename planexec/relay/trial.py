"""Finds out, for nothing, whether Claude Code reaches the relay and whether its credentials reach any batches."""

import anyio

from planexec.errors import Status, Stop
from planexec.relay import WITHOUT_PATIENT
from planexec.relay.batch_api import BatchApi, BatchApiError
from planexec.relay.incoming import IncomingRequest
from planexec.relay.outcomes import HttpError
from planexec.relay.reply import Reply
from planexec.relay.upstream import Upstream

_TRIES = 3
_UNAUTHORIZED = 401
_NO_BATCHES = (400, 403, 404, 405, 501)
_EMPTY_MESSAGE = {
    "id": "msg_planexec_trial",
    "type": "message",
    "role": "assistant",
    "model": "planexec-probe",
    "content": [{"type": "text", "text": "OK"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 0, "output_tokens": 0},
}


class Trial:
    def __init__(self, upstream: Upstream, api: BatchApi) -> None:
        self._upstream = upstream
        self._api = api
        self._was_reached = False

    async def handle(self, request: IncomingRequest, reply: Reply) -> None:
        """Borrow a request's headers, which may come from a key helper or a login, and answer it here."""
        if not request.asks_for_a_message:
            await reply.send_error(HttpError.of_relay(404, "this is only a trial"))
            return
        self._was_reached = True
        self._api.use_headers(request.headers)
        await reply.send_message(_EMPTY_MESSAGE)

    async def require_batches(self) -> None:
        if not self._was_reached:
            cause = "Claude Code does not reach the relay that --patient needs; a managed setting may fix its address."
            raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT)
        refusal = await self._try_listing()
        if refusal is None:
            return
        name = self._upstream.name
        if refusal.status in _NO_BATCHES:
            cause = f"--patient needs the Message Batches API, which {name} does not offer you ({refusal})."
            raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT)
        if refusal.status == _UNAUTHORIZED:
            raise Stop(Status.API_ERROR, f"{name} rejected the credentials ({refusal}).", "See `planexec doctor`.")
        raise Stop(Status.API_ERROR, f"The batches of {name} cannot be reached ({refusal}).", WITHOUT_PATIENT)

    async def _try_listing(self) -> HttpError | None:
        for attempt in range(_TRIES):
            await anyio.sleep(attempt * 0.5)
            try:
                await self._api.newest(limit=1)
                return None
            except BatchApiError as error:
                refusal = error.response
            if refusal.status in (_UNAUTHORIZED, *_NO_BATCHES):
                break
        return refusal
