"""The Message Batches API of the scripted service, after Anthropic's reference."""

import json
import re
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from planexec.testing.messages import Failure, Reply, Request, Stall

Operation = Literal["create", "retrieve", "list", "cancel", "results", "delete"]
Json = dict[str, Any]

LIFETIME = timedelta(hours=24)
_CUSTOM_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_RESULT_TYPES = ("succeeded", "errored", "canceled", "expired")
_TICK_SECONDS = 0.005
_ANSWER_SECONDS = 2
"""How long a poll waits for the script, so that a batch which is due has ended when it is first asked about."""

PREFIX = "/v1/messages/batches"
NO_SUCH_PATH = Failure(404, "not_found_error", "Not found")

_OPERATIONS: dict[tuple[str, str], Operation] = {
    ("POST", ""): "create",
    ("GET", ""): "list",
    ("GET", "ID"): "retrieve",
    ("DELETE", "ID"): "delete",
    ("POST", "ID/cancel"): "cancel",
    ("GET", "ID/results"): "results",
}


class Refused(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass
class MessageBatch:
    requests: dict[str, Request]
    """By their `custom_id`."""
    accepted_at: float
    """By the API's clock."""
    due_at: float
    id: str = field(default_factory=lambda: f"msgbatch_{uuid.uuid4().hex[:24]}")
    results: dict[str, Json] = field(default_factory=dict)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    cancel_initiated_at: datetime | None = None
    ended_at: datetime | None = None
    is_deleted: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def status(self) -> str:
        if self.ended.is_set():
            return "ended"
        if self.cancel_initiated_at:
            return "canceling"
        return "in_progress"

    def describe(self, base_url: str) -> Json:
        """Return the object that the API has for a batch. Its requests count as processing until all have ended."""
        status = self.status
        counts: Counter[str] = Counter(processing=len(self.requests))
        results_url = None
        if status == "ended":
            counts = Counter(result["type"] for result in self.results.values())
            results_url = f"{base_url}/v1/messages/batches/{self.id}/results"
        return {
            "id": self.id,
            "type": "message_batch",
            "processing_status": status,
            "request_counts": {kind: counts[kind] for kind in ("processing", *_RESULT_TYPES)},
            "created_at": _timestamp(self.created_at),
            "expires_at": _timestamp(self.created_at + LIFETIME),
            "cancel_initiated_at": _timestamp(self.cancel_initiated_at),
            "ended_at": _timestamp(self.ended_at),
            "archived_at": None,
            "results_url": results_url,
        }


class Batches:
    """A script answers a batched request as it does any other. A `Stall` keeps its batch from ending."""

    def __init__(
        self,
        answer: Callable[[Request], tuple[Reply | Failure | Stall, Json]],
        clock: Callable[[], float],
        closing: threading.Event,
    ) -> None:
        self.seconds = 0.0
        """How long a new batch waits before it is processed, by the API's clock."""
        self.queue: Callable[[], object] = lambda: None
        """Is called before each batch is processed. With a `VirtualClock`, it can let the batch's time pass."""
        self.are_offered = True
        """False makes a gateway that knows nothing of batches."""
        self.can_be_interrupted = True
        """False makes a cancelled batch succeed all the same, once it is due."""
        self.share_a_cache = True
        """False makes every batched request miss the cache."""
        self.cache_hit_rate = 1.0
        """The share of batched requests that find what is cached. Anthropic reports 30% to 98%."""
        self.fault: Callable[[Operation], Failure | None] = lambda _: None
        """Is asked before each operation, and may fail it."""
        self.all: list[MessageBatch] = []
        """Oldest first, with those that have been deleted."""
        self._hits_owed = 0.5
        self._answer = answer
        self._clock = clock
        self._closing = closing

    def create(self, body: Json, headers: Mapping[str, str]) -> MessageBatch:
        requests: dict[str, Request] = {}
        for entry in body.get("requests", ()):
            custom_id = entry.get("custom_id", "")
            if not _CUSTOM_ID.fullmatch(custom_id) or custom_id in requests:
                raise _invalid("requests: each needs a custom_id of its own, of 1 to 64 letters, digits, - and _")
            requests[custom_id] = Request(entry["params"], headers)
        if not requests:
            raise _invalid("requests: at least one is required")
        now = self._clock()
        batch = MessageBatch(requests, accepted_at=now, due_at=now + self.seconds)
        self.all.append(batch)
        return batch

    def start(self, batch: MessageBatch) -> None:
        threading.Thread(target=self._process, args=(batch,), daemon=True).start()

    def retrieve(self, batch_id: str) -> MessageBatch:
        for batch in self.all:
            if batch.id == batch_id and not batch.is_deleted:
                if self._clock() >= batch.due_at or self._why_unprocessed(batch):
                    batch.ended.wait(_ANSWER_SECONDS)
                return batch
        raise Refused(Failure(404, "not_found_error", f"There is no Message Batch {batch_id}."))

    def page(self, query: Mapping[str, str]) -> tuple[list[MessageBatch], bool]:
        """Return one page of the list, newest first, and whether there is more in that direction."""
        limit = int(query.get("limit", 20))
        if not 1 <= limit <= 1000:
            raise _invalid("limit: must be from 1 to 1000")
        listed = [batch for batch in reversed(self.all) if not batch.is_deleted]
        if "before_id" in query:
            newer = listed[: listed.index(self.retrieve(query["before_id"]))]
            return newer[-limit:], len(newer) > limit
        if "after_id" in query:
            listed = listed[listed.index(self.retrieve(query["after_id"])) + 1 :]
        return listed[:limit], len(listed) > limit

    def next_misses_the_cache(self) -> bool:
        """Say whether the next request misses. The hits are evenly spread, so that a measurement can be repeated."""
        self._hits_owed += self.cache_hit_rate if self.share_a_cache else 0.0
        if self._hits_owed < 1:
            return True
        self._hits_owed -= 1
        return False

    def cancel(self, batch_id: str) -> MessageBatch:
        batch = self.retrieve(batch_id)
        if batch.ended.is_set():
            raise _invalid(f"{batch_id} has already ended, and cannot be canceled.")
        batch.cancel_initiated_at = batch.cancel_initiated_at or datetime.now(UTC)
        return batch

    def results(self, batch_id: str) -> list[Json]:
        """Return the lines of the results file, which are not in the order of the requests."""
        batch = self._ended(batch_id)
        return [{"custom_id": name, "result": result} for name, result in reversed(batch.results.items())]

    def delete(self, batch_id: str) -> Json:
        self._ended(batch_id).is_deleted = True
        return {"id": batch_id, "message_batch_id": batch_id, "type": "message_batch_deleted"}

    def _ended(self, batch_id: str) -> MessageBatch:
        batch = self.retrieve(batch_id)
        if not batch.ended.is_set():
            raise _invalid(f"{batch_id} is still being processed.")
        return batch

    def _process(self, batch: MessageBatch) -> None:
        self.queue()
        for custom_id, request in batch.requests.items():
            batch.results[custom_id] = self._wait(batch) or self._result_of(batch, request)
        batch.ended_at = datetime.now(UTC)
        batch.ended.set()

    def _result_of(self, batch: MessageBatch, request: Request) -> Json:
        if objection := _objection_to(request.body):
            return _errored(Failure(400, "invalid_request_error", objection))
        try:
            reply, message = self._answer(request)
        except Exception as error:  # or the batch would never end
            return _errored(Failure(500, message=f"the script raised {error!r}"))
        if isinstance(reply, Failure):
            return _errored(reply)
        if isinstance(reply, Stall):
            batch.due_at = float("inf")
            return self._wait(batch) or {"type": "expired"}
        return {"type": "succeeded", "message": message}

    def _wait(self, batch: MessageBatch) -> Json | None:
        """Wait until the batch is due. Return the result of a request that does not get that far."""
        while not self._closing.is_set():
            if reason := self._why_unprocessed(batch):
                return {"type": reason}
            if self._clock() >= batch.due_at:
                return None
            self._closing.wait(_TICK_SECONDS)
        return {"type": "expired"}

    def _why_unprocessed(self, batch: MessageBatch) -> str | None:
        if batch.cancel_initiated_at and self.can_be_interrupted:
            return "canceled"
        expires_at = batch.accepted_at + LIFETIME.total_seconds()
        if batch.due_at > expires_at and self._clock() >= expires_at:
            return "expired"
        return None


def _objection_to(params: Json) -> str | None:
    """Return why a request cannot be batched. As on the real service, that shows only in its result."""
    for name in ("stream", "speed", "fallbacks"):
        if params.get(name):
            return f"`{name}` is not supported in a batch."
    if params.get("max_tokens", 0) < 1:
        return "`max_tokens` must be at least 1 in a batch."
    return None


def _errored(failure: Failure) -> Json:
    return {"type": "errored", "error": failure.body}


def _invalid(message: str) -> Refused:
    return Refused(Failure(400, "invalid_request_error", message))


def _timestamp(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return moment.isoformat().replace("+00:00", "Z")


class Document(NamedTuple):
    text: str
    content_type: str = "application/json"


def answer(batches: Batches, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Document:
    """Carry out the request, or raise Refused."""
    url = urlsplit(target)
    base_path, _, route = url.path.partition(PREFIX)
    base_url = f"http://{headers['host']}{base_path}"
    batch_id = route.strip("/").partition("/")[0]
    if batch_id:
        route = route.replace(batch_id, "ID", 1)
    operation = _OPERATIONS.get((method, route.strip("/")))
    if operation is None or not batches.are_offered:
        raise Refused(NO_SUCH_PATH)
    if failure := batches.fault(operation):
        raise Refused(failure)

    match operation:
        case "create":
            batch = batches.create(json.loads(body), headers)
            document = batch.describe(base_url)
            batches.start(batch)
        case "list":
            document = _page(batches, dict(parse_qsl(url.query)), base_url)
        case "retrieve":
            document = batches.retrieve(batch_id).describe(base_url)
        case "cancel":
            document = batches.cancel(batch_id).describe(base_url)
        case "delete":
            document = batches.delete(batch_id)
        case "results":
            lines = [json.dumps(line) + "\n" for line in batches.results(batch_id)]
            return Document("".join(lines), "application/x-jsonl")
    return Document(json.dumps(document))


def _page(batches: Batches, query: Mapping[str, str], base_url: str) -> Json:
    listed, has_more = batches.page(query)
    data = [batch.describe(base_url) for batch in listed]
    page = {"data": data, "has_more": has_more, "first_id": None, "last_id": None}
    if listed:
        page |= {"first_id": listed[0].id, "last_id": listed[-1].id}
    return page
