"""Reads what a session has spent from Claude Code's transcripts."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from planexec.cost.usage import NOT_A_MODEL, Totals
from planexec.project import claude_home
from planexec.results import Speaker
from planexec.store import lines


class Response(NamedTuple):
    speaker: Speaker
    model: str
    usage: dict[str, Any]
    at: float


class _Message(msgspec.Struct):
    id: str
    model: str
    usage: dict[str, Any]


class _Block(msgspec.Struct):
    type: Literal["assistant"]
    timestamp: datetime
    message: _Message


class _CostState(msgspec.Struct, rename="camel"):
    type: Literal["cost-state"]
    model_usage: dict[str, dict[str, Any]]


def responses_of(session: str, since: float) -> list[Response]:
    """Return the responses that a session and its subagents have had since a time."""
    responses = []
    for transcript in paths_of(session):
        responses += _responses_in(transcript, "main")
        for subagents in transcript.with_suffix("").glob("subagents/**/*.jsonl"):
            responses += _responses_in(subagents, "subagent")
    return [response for response in responses if response.at >= since]


def last_totals_of(session: str) -> Totals:
    """Return the totals that Claude Code last wrote down. It does so as it exits, unless it gets SIGKILL itself."""
    totals: Totals = {}
    for transcript in paths_of(session):
        for state in lines.read(transcript, msgspec.json.Decoder(_CostState)):
            totals = state.model_usage
    return totals


def paths_of(session: str) -> Iterator[Path]:
    return claude_home().glob(f"projects/*/{session}.jsonl")


def _responses_in(transcript: Path, speaker: Speaker) -> list[Response]:
    by_id = {}
    for block in lines.read(transcript, msgspec.json.Decoder(_Block)):
        message = block.message
        if message.model != NOT_A_MODEL:  # a response's last block has its final count
            by_id[message.id] = Response(speaker, message.model, message.usage, block.timestamp.timestamp())
    return list(by_id.values())
