"""PreModelSwitch, PostModelSwitch and SessionStart."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from planexec.config.load import Config, load, project_at
from planexec.cost.money import switch_quote
from planexec.names import bare, family
from planexec.policy.identity import identify
from planexec.policy.rules import Rules
from planexec.project import Project
from planexec.store import audit, spending


def before_switch(event: dict[str, Any]) -> dict[str, Any]:
    """Quote the fee of a switch and, where there is a policy, allow it, deny it or ask."""
    config = load(Path(event.get("cwd") or "."))
    rules = _rules(config)
    model = event["to_model"]
    asked = bare(event.get("requested_model") or "").lower()
    # `haiku` is announced twice: as itself, and as the Sonnet that stands in for it in plan mode.
    if asked == "haiku" and _is_stand_in_for_haiku(model, rules):
        return {}

    usd = event.get("estimated_cache_write_usd")
    quote = switch_quote(
        model,
        context_tokens=event.get("context_tokens") or 0,
        cache_warm=bool(event.get("prompt_cache_warm")),
        usd=usd,
        guessed=event.get("pricing") == "default",
    )
    if not config.settings.policy:
        return {"systemMessage": quote}

    source = identify(_chosen_model(config.project, event), None, rules.model_aliases)
    target = identify(model, asked or None, rules.model_aliases)
    ruling = rules.on_switch(source, target, usd, can_ask=_can_ask(event))
    _log(config.project, event, ruling.decision, model, ruling.reason or quote)

    output = {"hookEventName": "PreModelSwitch", "permissionDecision": ruling.decision}
    if ruling.reason:
        output["permissionDecisionReason"] = f"Team policy: {ruling.reason}. See `planexec policy --help`."
    return {"systemMessage": quote, "hookSpecificOutput": output}


def after_model_change(event: dict[str, Any]) -> dict[str, Any]:
    """Log the model that a session began on or moved to, warn if it is not cleared, and give it its guidance."""
    model = event.get("to_model") or event.get("model")
    if not model:
        return {}
    cwd = Path(event.get("cwd") or ".")
    kind: audit.EntryKind = "switched" if "to_model" in event else "started"
    # Logged first, so that a broken configuration leaves no gap in the log.
    _log(project_at(cwd), event, kind, model, event.get("source", ""))

    rules = _rules(load(cwd))
    identity = identify(model, event.get("requested_model"), rules.model_aliases)
    response: dict[str, Any] = {}
    refusal = rules.against_model(identity)
    if refusal:
        response["systemMessage"] = f"This session is outside the team's policy: {refusal}. Change it with /model."
    guidance = rules.guidance(identity)
    if guidance:
        response["hookSpecificOutput"] = {"hookEventName": event["hook_event_name"], "additionalContext": guidance}
    return response


def _rules(config: Config) -> Rules:
    policy = config.settings.policy
    spent = {}
    if policy and policy.monthly_usd:
        spent = spending.this_month(config.project)
    return Rules.of(config.settings, os.environ, spent)


def _is_stand_in_for_haiku(model: str, rules: Rules) -> bool:
    is_sonnet = identify(model, None, rules.model_aliases).is_a("sonnet")
    is_pinned_as_haiku = rules.model_aliases.get(model) == "haiku"
    return is_sonnet and not is_pinned_as_haiku


def _can_ask(event: dict[str, Any]) -> bool:
    """Return whether a person is there to answer, as opposed to a program that drives the SDK."""
    entry_point = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli")
    return event.get("source") != "sdk" and not entry_point.startswith("sdk")


def _chosen_model(project: Project, event: dict[str, Any]) -> str:
    """Return the model that the user last chose. In plan mode, a session on `haiku` reports a Sonnet instead."""
    reported = str(event["from_model"])
    if family(reported) != "sonnet":
        return reported
    chosen = reported
    for entry in audit.read(project):
        if entry.session == event.get("session_id") and entry.event in ("allow", "started"):
            chosen = entry.model
    if family(chosen) == "haiku":
        return chosen
    return reported


def _log(project: Project, event: dict[str, Any], kind: audit.EntryKind, model: str, reason: str) -> None:
    entry = audit.Entry(
        event=kind,
        model=model,
        previous=event.get("from_model"),
        session=event.get("session_id", ""),
        reason=reason,
    )
    with suppress(OSError):  # a full disk is no reason to change a decision
        audit.add(project, entry)
