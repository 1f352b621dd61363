"""Which operation of the Message Batches API an HTTP request asks for, and the body that answers it."""

import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from planexec.testing.batches import Batches, Json, Operation, Refused
from planexec.testing.messages import Failure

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
