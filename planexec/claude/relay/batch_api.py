"""The Message Batches API, called through Anthropic's client with the headers that Claude Code sent."""

from collections.abc import Awaitable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import anthropic
import httpx2
import msgspec
from msgspec import Struct

from planexec.claude.relay import Json
from planexec.claude.relay.messages import HttpError, is_end_to_end
from planexec.claude.relay.upstream import Upstream

T = TypeVar("T")

_CALL_SECONDS = 120
_ABOUT_ONE_REQUEST = ("accept", "content-", "idempotency-key", "x-client-request-id", "x-stainless-")
_STATUSES_OF_DOUBT = (408, 500, 501, 502, 503, 504)


class Answer(Struct, frozen=True):
    message: Json


class Unanswered(Struct, frozen=True):
    reason: str
    """It completes "a batch ..."."""


BatchOutcome = Answer | HttpError | Unanswered
LOST = Unanswered("or its result is unknown to the service")


class _State(msgspec.Struct):
    id: str
    processing_status: str
    results_url: str | None = None


class _Page(msgspec.Struct):
    data: list[_State]


class _Result(msgspec.Struct):
    type: str
    message: Json | None = None
    error: Json | None = None


class _Line(msgspec.Struct):
    result: _Result


class BatchApi:
    """Each call raises HttpError if it fails."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        # Given a key, the client looks for no other. It never sends this one: see `use_headers`.
        self._client = anthropic.AsyncAnthropic(
            api_key="unused",
            base_url=upstream.base_url,
            http_client=upstream.http,
            max_retries=0,  # it would create a batch twice
            timeout=_CALL_SECONDS,
            open_telemetry=False,
        )
        self._batches = self._client.messages.batches.with_raw_response
        self._headers: dict[str, str | anthropic.Omit] = {}

    def use_headers(self, sender: Mapping[str, str]) -> None:
        """Make further calls with the credentials, betas and custom headers of a request, and none of the client's."""
        self._headers = {name.lower(): anthropic.omit for name in self._client.default_headers}
        self._headers |= {"accept": "application/json", "content-type": "application/json"}
        for name, value in sender.items():
            if not name.startswith(_ABOUT_ONE_REQUEST):
                self._headers[name] = value

    async def create(self, custom_id: str, params: Any) -> str:
        """Make a batch of one request, and return its id."""
        call = self._batches.create(requests=[{"custom_id": custom_id, "params": params}], extra_headers=self._headers)
        return _decode(await self._body_of(call), _State).id

    async def try_listing(self) -> None:
        """Make a call that costs nothing, and fails if these credentials have no batches."""
        call = self._batches.list(limit=1, extra_headers=self._headers)
        _decode(await self._body_of(call), _Page)

    async def cancel(self, batch_id: str) -> None:
        await self._body_of(self._batches.cancel(batch_id, extra_headers=self._headers))

    async def delete(self, batch_id: str) -> None:
        await self._body_of(self._batches.delete(batch_id, extra_headers=self._headers))

    async def outcome(self, batch_id: str) -> BatchOutcome | None:
        """Return what became of a batch's request, or None if the batch has not ended."""
        state = _decode(await self._body_of(self._batches.retrieve(batch_id, extra_headers=self._headers)), _State)
        if state.processing_status != "ended":
            return None
        headers = self._headers | {"accept": "*/*"}
        call = self._client.get(self._results_url(state), cast_to=httpx2.Response, options={"headers": headers})
        result = _decode(await self._body_of(call), _Line).result
        if result.message:
            return Answer(result.message)
        if result.error:
            return HttpError.of_result(result.error)
        return Unanswered(f"ended as {result.type}")

    def _results_url(self, state: _State) -> str:
        """Return the URL that the batch gives, unless that would take a gateway's key past the gateway."""
        if state.results_url and state.results_url.startswith(f"{self._upstream.base_url}/"):
            return state.results_url
        return f"/v1/messages/batches/{state.id}/results"

    async def _body_of(self, call: Awaitable[Any]) -> bytes:
        try:
            response = await call
            if not isinstance(response, httpx2.Response):
                response = response.http_response
            return bytes(await response.aread())
        except anthropic.APIStatusError as error:
            raise _error_in(error.response) from None
        except (anthropic.APIConnectionError, httpx2.TransportError) as error:
            raise HttpError.of_no_connection(self._upstream.name, error.__cause__ or error) from None
        except UnicodeError as error:
            raise HttpError.of_relay(HTTPStatus.BAD_REQUEST, str(error)) from None


def may_have_arrived(error: HttpError) -> bool:
    """Say whether the service may have carried out a call that failed in this way."""
    if isinstance(error.connection_error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return False
    return error.status in _STATUSES_OF_DOUBT


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        message = f"the answer is not that of the Message Batches API: {error}"
        raise HttpError.of_relay(HTTPStatus.NOT_IMPLEMENTED, message) from None


def _error_in(response: httpx2.Response) -> HttpError:
    headers = {name: value for name, value in response.headers.items() if is_end_to_end(name)}
    headers.pop("content-encoding", None)  # the body has been decoded
    return HttpError(response.status_code, response.content, headers)
