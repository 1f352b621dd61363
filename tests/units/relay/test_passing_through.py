"""Who may use the relay, and what it leaves as it is."""

import os
import subprocess

import anthropic
import pytest
from relay_bench import HEADERS, conversation, events_in
from world import HAIKU

from planexec.claude.relay.messages import IncomingRequest, events_of
from planexec.claude.relay.upstream import Upstream
from planexec.errors import Invalid
from planexec.testing import Failure, Reply, ScriptedApi, Stall, call

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("headers", [{"origin": "null"}, {"host": "localhost"}])
async def test_a_browser_is_turned_away_even_with_the_secret(api, bench, headers):
    async with bench.running():
        response = await bench.send(conversation(), **headers)
    assert response.status_code == 403
    assert api.exchanges == []


async def test_nothing_goes_through_without_the_secret_of_an_open_session(api, bench):
    async with bench.running():
        with bench.relay.access_to(bench.channel.handle) as closed:
            assert closed.private_folder.stat().st_mode & 0o077 == 0
        for url in [bench.url.rpartition("/")[0], bench.url[:-1], closed.variables["ANTHROPIC_BASE_URL"]]:
            bench.url = url
            assert (await bench.send(conversation())).status_code == 403
    assert api.exchanges == []


@pytest.mark.parametrize(
    ("fields", "headers"),
    [
        ({}, {"x-claude-code-agent-id": "a1"}),
        ({"model": HAIKU}, {}),
        ({"tools": [], "max_tokens": 1}, {}),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, {}),
    ],
    ids=["subagent", "executor", "probe", "search"],
)
async def test_other_requests_arrive_as_they_were_sent(api, bench, fields, headers):
    body = conversation(stream=True, **fields)
    async with bench.running():
        await bench.send(body, **headers)
        await bench.client.post(f"{api.url}/v1/messages", json=body, headers=HEADERS | headers)
    relayed, direct = api.exchanges
    assert not relayed.batched
    assert relayed.request.body == body
    assert relayed.request.headers | {"connection": "keep-alive"} == direct.request.headers


async def test_tokens_are_counted_live(api, bench):
    async with bench.running():
        response = await bench.send(conversation(), "/v1/messages/count_tokens")
    assert response.json()["input_tokens"] > 50_000
    assert api.batches.all == []


async def test_a_live_response_is_streamed_before_it_has_ended(api, bench):
    api.script = lambda _: Stall()
    body = conversation(stream=True, model=HAIKU)
    async with bench.running(), bench.client.stream("POST", f"{bench.url}/v1/messages", json=body) as response:
        assert await anext(response.aiter_lines()) == "event: ping"


async def test_a_live_error_keeps_its_status_and_headers(api, bench):
    api.script = lambda _: Failure(429, "rate_limit_error", headers={"retry-after": "7"})
    async with bench.running():
        response = await bench.send(conversation(model=HAIKU))
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")


async def test_a_batch_carries_the_sessions_credentials_and_none_of_planexecs_own(api, bench, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Shell: overridden by the user's settings")
    async with bench.running():
        await bench.send(conversation(stream=True, speed="standard", field_of_the_future=[1]))
    (exchange,) = api.exchanges
    assert exchange.batched
    assert exchange.request.body == conversation(field_of_the_future=[1])
    assert exchange.request.headers.items() >= HEADERS.items()
    assert exchange.request.headers.keys().isdisjoint({"authorization", "x-shell"})
    assert "the-sessions-key" not in repr(bench.events)
    assert "Plan it." not in repr(bench.events)


async def test_the_official_client_puts_a_batched_answer_together_as_it_was(api, bench):
    citation = {"type": "char_location", "cited_text": "x", "document_index": 0}
    blocks = (
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "é"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        {"type": "text", "text": "Cited.", "citations": [citation], "field_of_the_future": 1},
    )
    api.script = lambda _: Reply("Done.", call("Read", file_path="a").calls, thinking="Hm.", raw_blocks=blocks)
    async with bench.running():
        client = anthropic.AsyncAnthropic(api_key="dummy", base_url=bench.url, http_client=bench.client)
        async with client.messages.stream(**conversation()) as stream:
            message = await stream.get_final_message()
    (result,) = api.batches.all[0].results.values()
    assert message.to_dict(exclude_none=True, warnings=False) == result["message"]


def test_what_is_not_known_yet_goes_whole_into_the_stream():
    block = {"type": "block_of_the_future", "payload": [1]}
    message = {"content": [block], "usage": {}, "stop_reason": "refusal", "stop_details": {"a": 1}, "novelty": 2}
    start, opening, _, delta, _ = events_of(message)
    assert start["message"]["novelty"] == 2
    assert opening["content_block"] == block
    assert delta["delta"] == {"stop_reason": "refusal", "stop_details": {"a": 1}}


async def test_requests_go_through_the_users_proxy(api, bench):
    with ScriptedApi(api.script) as proxy:
        async with bench.running({"ANTHROPIC_BASE_URL": api.url, "HTTPS_PROXY": proxy.url}):
            response = await bench.send(conversation(stream=True))
            await bench.send(conversation(model=HAIKU))
    assert events_in(response)[-1]["type"] == "message_stop"
    assert [f"http://{each.request.headers['host']}" for each in proxy.exchanges] == [api.url] * 2


@pytest.mark.parametrize(
    ("no_proxy", "is_exempt"),
    [("*", True), ("a.test, .example.test", True), ("api.example.test:443", True), ("ample.test", False), ("", False)],
)
def test_no_proxy_is_honoured(no_proxy, is_exempt):
    variables = {"ANTHROPIC_BASE_URL": "https://api.example.test", "https_proxy": "proxy.test:1", "NO_PROXY": no_proxy}
    assert Upstream(variables).proxy == (None if is_exempt else "http://proxy.test:1")


def test_claude_code_is_told_whether_anthropic_is_behind_the_relay():
    name = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
    assert Upstream({}).variables_for("")[name] == "1"
    assert name not in Upstream({"ANTHROPIC_BASE_URL": "https://gateway.test"}).variables_for("")


def test_commands_get_the_users_own_variables_back():
    users = {"PATH": os.environ["PATH"], "NO_PROXY": "it's $HOME; a"}
    upstream = Upstream(users)
    script = f'{upstream.restoring_script()}; echo "$NO_PROXY|${{ANTHROPIC_BASE_URL-unset}}"'
    printed = subprocess.check_output(["sh", "-c", script], env=users | upstream.variables_for("relay"), text=True)
    assert printed == "it's $HOME; a|unset\n"


@pytest.mark.parametrize("variables", [{"ANTHROPIC_BASE_URL": "gateway.test"}, {"NODE_EXTRA_CA_CERTS": "missing.pem"}])
def test_a_bad_address_or_certificate_is_explained(variables):
    with pytest.raises(Invalid):
        Upstream(variables)


async def test_a_bug_in_the_relay_ends_the_run_instead_of_passing_for_an_outage(bench, monkeypatch):
    monkeypatch.setattr(IncomingRequest, "as_params", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        async with bench.running():
            await bench.send(conversation())
