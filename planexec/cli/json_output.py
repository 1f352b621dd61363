"""What `--json` prints: one object, on one line."""

import sys
from collections.abc import Sequence

import msgspec

from planexec.errors import Status
from planexec.files import replace_surrogates
from planexec.results import Result, add_usd


def print_json(value: object) -> None:
    try:
        encoded = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        encodable = _without_surrogates(msgspec.to_builtins(value))
        encoded = msgspec.json.encode(encodable)
    sys.stdout.buffer.write(encoded + b"\n")
    sys.stdout.flush()


def print_ok(**fields: object) -> None:
    print_json({"status": Status.OK, **fields})


def print_batch(status: Status, results: Sequence[Result], **fields: object) -> None:
    """Print several results, under the error of the first that has the batch's `status`."""
    errors = [result.error for result in results if result.status is status]
    error = errors[0] if errors else None
    usd = add_usd(*(result.usd for result in results))
    print_json({"status": status, "usd": usd, "runs": results, "error": error, **fields})


def _without_surrogates(value: object) -> object:
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, list | tuple):
        return [_without_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return value
