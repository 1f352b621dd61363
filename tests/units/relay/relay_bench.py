"""A relay in front of the scripted API, with an HTTP client in the place of Claude Code."""

import json
import os
from contextlib import asynccontextmanager

import anyio
import httpx2
from world import OPUS

from planexec import events
from planexec.claude.relay.relay import open_relay
from planexec.config.schema import Settings
from planexec.policy.identity import Proof
from planexec.store.state import Batches

HEADERS = {"x-api-key": "the-sessions-key", "anthropic-version": "2023-06-01", "anthropic-beta": "one,two"}
CACHED = {"cache_control": {"type": "ephemeral"}}


class Stopped(Exception):
    """Ends a relay as a stop of its run would."""


def conversation(turns=0, **fields):
    """Return a planner's request of about 50,000 tokens, after this many tool calls."""
    messages = [{"role": "user", "content": [{"type": "text", "text": "Plan it."}]}]
    for turn in range(turns):
        use = {"type": "tool_use", "id": f"call{turn}", "name": "Read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": f"call{turn}", "content": "text"}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    messages[-1]["content"][-1] |= CACHED
    tools = [{"name": "Read", "input_schema": {"type": "object"}}]
    system = [{"type": "text", "text": "word" * 50_000, **CACHED}]
    return {"model": OPUS, "max_tokens": 1000, "tools": tools, "system": system, "messages": messages, **fields}


def events_in(response):
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


def failing(operation, *failures):
    """Return a fault that fails the first calls of an operation."""
    remaining = iter(failures)
    return lambda asked: next(remaining, None) if asked == operation else None


def failing_always(operation, failure):
    return lambda asked: failure if asked == operation else None


async def until(condition):
    with anyio.fail_after(10):
        while not condition():
            await anyio.sleep(0.01)


class Bench:
    """Its events outlive each relay, as a run's journal does."""

    def __init__(self):
        self.events = []

    @asynccontextmanager
    async def running(self, environment=None, **settings):
        journal = Batches()
        for event in self.events:
            journal.apply(event)
        variables = environment or dict(os.environ)
        chosen = Settings(**{"patient": True, **settings})
        async with open_relay(variables, chosen, Proof({}), self.events.append) as self.relay:
            for batch in journal.open.values():
                self.relay.batches.discard(batch)
            self.channel = self.relay.new_channel(OPUS)
            with self.relay.access_to(self.channel.handle) as access:
                self.url = access.variables["ANTHROPIC_BASE_URL"]
                async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=20) as self.client:
                    try:
                        yield
                    finally:
                        self.channel.close()

    async def send(self, body, path="/v1/messages?beta=true", **headers):
        return await self.client.post(self.url + path, json=body, headers=HEADERS | headers)

    async def send_and_hang_up(self, body, when):
        async with anyio.create_task_group() as group:
            group.start_soon(self.send, body)
            await until(when)
            group.cancel_scope.cancel()

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def usd(self):
        return sum(spent.usd for spent in self.saw(events.Spent))

    @property
    def notes(self):
        return " ".join(noted.finding.message for noted in self.saw(events.Noted))
