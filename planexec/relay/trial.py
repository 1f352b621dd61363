"""Finds out, for nothing, whether Claude Code reaches the relay and whether its credentials reach any batches."""

from planexec.relay.batch_api import BatchApi, BatchApiError
from planexec.relay.incoming import IncomingRequest
from planexec.relay.outcomes import HttpError
from planexec.relay.reply import Reply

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
    def __init__(self, host: str, api: BatchApi) -> None:
        self.host = host
        self.was_reached = False
        self._api = api

    async def handle(self, request: IncomingRequest, reply: Reply) -> None:
        """Borrow a request's headers, which may come from a key helper or a login, and answer it here."""
        if not request.asks_for_a_message:
            await reply.send_error(HttpError.of_relay(404, "this is only a trial"))
            return
        self.was_reached = True
        self._api.use_headers(request.headers)
        await reply.send_message(_EMPTY_MESSAGE)

    async def error_from_listing(self) -> HttpError | None:
        """List one batch with the borrowed headers, and return how that fails, if it does."""
        try:
            await self._api.newest(limit=1)
        except BatchApiError as error:
            return error.response
        return None
