"""The Message Batches API, called through Anthropic's client with the headers that Claude Code sent."""

from collections.abc import Awaitable, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any, TypeVar

import anthropic
import httpx2
import msgspec

from planexec.relay.incoming import is_end_to_end
from planexec.relay.outcomes import Answer, HttpError, Json, Outcome, Unanswered
from planexec.relay.upstream import Upstream

T = TypeVar("T")

_CALL_SECONDS = 120
_ABOUT_ONE_REQUEST = ("accept", "content-", "idempotency-key", "x-client-request-id", "x-stainless-")
_LISTED = 100


class BatchApiError(Exception):
    def __init__(self, response: HttpError, *, may_have_arrived: bool) -> None:
        self.response = response
        self.may_have_arrived = may_have_arrived
        """The service may have carried the call out all the same."""


class BatchState(msgspec.Struct):
    id: str
    processing_status: str
    created_at: datetime
    request_counts: dict[str, int]
    results_url: str | None = None

    @property
    def has_ended(self) -> bool:
        return self.processing_status == "ended"


class _Page(msgspec.Struct):
    data: list[BatchState]


class _Result(msgspec.Struct):
    type: str
    message: Json | None = None
    error: Json | None = None


class _Line(msgspec.Struct):
    custom_id: str
    result: _Result


class BatchApi:
    def __init__(self, upstream: Upstream, http: httpx2.AsyncClient) -> None:
        self._upstream = upstream
        # Given a key, the client looks for no other. It never sends this one: see `use_headers`.
        self._client = anthropic.AsyncAnthropic(
            api_key="unused",
            base_url=upstream.base_url,
            http_client=http,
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

    async def create(self, custom_id: str, params: Any) -> BatchState:
        call = self._batches.create(requests=[{"custom_id": custom_id, "params": params}], extra_headers=self._headers)
        return _decode(await self._body_of(call), BatchState)

    async def retrieve(self, batch: str) -> BatchState:
        call = self._batches.retrieve(batch, extra_headers=self._headers)
        return _decode(await self._body_of(call), BatchState)

    async def newest(self, limit: int = _LISTED) -> list[BatchState]:
        call = self._batches.list(limit=limit, extra_headers=self._headers)
        return _decode(await self._body_of(call), _Page).data

    async def cancel(self, batch: str) -> None:
        await self._body_of(self._batches.cancel(batch, extra_headers=self._headers))

    async def delete(self, batch: str) -> None:
        await self._body_of(self._batches.delete(batch, extra_headers=self._headers))

    async def outcome(self, batch: BatchState, custom_id: str) -> Outcome | None:
        """Return what became of a request, or None if the batch does not hold it."""
        headers = self._headers | {"accept": "*/*"}
        call = self._client.get(self._results_url(batch), cast_to=httpx2.Response, options={"headers": headers})
        body = await self._body_of(call)
        for text in body.strip().splitlines():
            line = _decode(text, _Line)
            if line.custom_id == custom_id:
                return _outcome_of(line.result)
        return None

    def _results_url(self, batch: BatchState) -> str:
        """Return the URL that the batch gives, unless that would take a gateway's key past the gateway."""
        if batch.results_url and batch.results_url.startswith(f"{self._upstream.base_url}/"):
            return batch.results_url
        return f"/v1/messages/batches/{batch.id}/results"

    async def _body_of(self, call: Awaitable[Any]) -> bytes:
        try:
            response = await call
            if not isinstance(response, httpx2.Response):
                response = response.http_response
            return bytes(await response.aread())
        except anthropic.APIStatusError as error:
            raise BatchApiError(_error_in(error.response), may_have_arrived=_is_in_doubt(error.status_code)) from None
        except (anthropic.APIConnectionError, httpx2.TransportError) as error:
            cause = error.__cause__ or error
            response = HttpError.of_no_connection(self._upstream.name, cause)
            has_connected = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise BatchApiError(response, may_have_arrived=has_connected) from None
        except UnicodeError as error:
            raise BatchApiError(HttpError.of_relay(400, str(error)), may_have_arrived=False) from None


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        response = HttpError.of_relay(
            HTTPStatus.NOT_IMPLEMENTED, f"the answer is not that of the Message Batches API: {error}"
        )
        raise BatchApiError(response, may_have_arrived=True) from None


def _outcome_of(result: _Result) -> Outcome:
    if result.message:
        return Answer(result.message)
    if result.error:
        return HttpError.of_result(result.error)
    return Unanswered(f"ended as {result.type}")


def _error_in(response: httpx2.Response) -> HttpError:
    headers = {name: value for name, value in response.headers.items() if is_end_to_end(name)}
    headers.pop("content-encoding", None)  # the body has been decoded
    return HttpError(response.status_code, response.content, headers)


def _is_in_doubt(status: int) -> bool:
    return status in (408, 500, 502, 503, 504)
