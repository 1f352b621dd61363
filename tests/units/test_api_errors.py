import pytest

from planexec.claude import faults
from planexec.claude.faults import ApiError


def probe_error(text):
    return Exception(f"{text} · model not changed")


@pytest.mark.parametrize(
    ("text", "may_pass"),
    [
        ("API error: 429 Slow down", True),
        ("API error: 503 Try later", True),
        ("Network error. Please check your internet connection", True),
        ('Couldn\'t confirm model "claude-haiku-5-5" with the API, so the model was not changed', True),
        ("API error: 400 Bad model", False),
        ("API error: 429 You have reached your API usage limits", False),
    ],
)
def test_only_a_probe_that_may_pass_is_worth_another_try(text, may_pass):
    assert ApiError.from_probe(probe_error(text)).may_pass == may_pass


def test_the_apis_words_are_not_taken_for_a_hooks_refusal():
    stop = faults.from_set_model(probe_error("API error: 503 Upstream blocked"), "claude-haiku-5-5", "")
    assert stop.status == "api_error"
    assert "Upstream blocked" in stop.cause


@pytest.mark.parametrize(("day", "resets_at"), [("2026-09-01", 1788220800), ("2026-13-01", None), ("Monday", None)])
def test_a_spend_limit_has_a_reset_time_only_if_its_message_does(day, resets_at):
    message = f"You have reached your specified API usage limits. You will regain access on {day} at 00:00 UTC"
    stop = faults.from_api_error(ApiError.of_response(400, message), "claude-haiku-5-5")
    assert isinstance(stop, faults.SpendCapReached)
    assert stop.resets_at == resets_at


def test_a_spend_cap_is_known_by_its_code_whatever_its_words():
    body = '{"error": {"message": "Paused.", "details": {"error_code": "enforced_spend_limit_reached"}}}'
    assert ApiError.from_transcript({"status": 429, "message": f"429 {body}"}, "rate_limit").is_spend_cap


def test_a_gateways_page_becomes_one_short_line():
    page = "502 <html>\n<style>p {color: red}</style>" + "Bad gateway\n" * 500
    error = ApiError.from_transcript({"status": 502, "message": page, "formatted": page}, "server_error")
    assert error.message.startswith("<html> <style>")
    assert len(error.message) == 501
