"""PreModelSwitch, PostModelSwitch and SessionStart."""

import os
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from planexec.config.load import Config, load, project_at
from planexec.config.schema import Policy
from planexec.cost.money import switch_quote
from planexec.names import bare, family
from planexec.policy.clearance import identify, pinned_aliases
from planexec.policy.rules import Rules
from planexec.project import Project
from planexec.store import audit, spending


def _rules(config: Config) -> Rules:
    policy = config.settings.policy or Policy()
    spent = spending.this_month(config.project) if policy.monthly_usd else {}
    return Rules(policy, pinned_aliases(os.environ) | config.settings.behind, spent, date.today())


def _log(project: Project, event: dict[str, Any], /, **fields: Any) -> None:
    with suppress(OSError):  # a full disk is no reason to change a decision
        entry = audit.Entry(previous=event.get("from_model"), session=event.get("session_id", ""), **fields)
        audit.add(project, entry)


def _chosen_model(project: Project, event: dict[str, Any]) -> str:
    """In plan mode a session on `haiku` reports the Sonnet that stands in for it, which the user never chose."""
    current = str(event["from_model"])
    if family(current) != "sonnet":
        return current
    ours = (entry for entry in audit.read(project) if entry.session == event.get("session_id"))
    chosen = [entry.model for entry in ours if entry.event in ("allow", "started")]
    return chosen[-1] if chosen and family(chosen[-1]) == "haiku" else current


def before_switch(event: dict[str, Any]) -> dict[str, Any]:
    config = load(Path(event.get("cwd") or "."))
    rules, model, asked = _rules(config), event["to_model"], bare(event.get("requested_model") or "").lower()
    # `haiku` is announced twice: as itself, and as the Sonnet that stands in for it in plan mode.
    if asked == "haiku" and identify(model, None, rules.behind).is_a("sonnet") and rules.behind.get(model) != "haiku":
        return {}
    usd = event.get("estimated_cache_write_usd")
    is_warm, is_guess = bool(event.get("prompt_cache_warm")), event.get("pricing") == "default"
    quote = switch_quote(model, event.get("context_tokens") or 0, is_warm, usd, is_guess)
    if not config.settings.policy:
        return {"systemMessage": quote}

    can_ask = event.get("source") != "sdk" and not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli").startswith("sdk")
    source = identify(_chosen_model(config.project, event), None, rules.behind)
    target = identify(model, asked or None, rules.behind)
    ruling = rules.on_switch(source, target, usd, can_ask=can_ask)
    _log(config.project, event, event=ruling.decision, model=model, reason=ruling.reason or quote)
    output = {"hookEventName": "PreModelSwitch", "permissionDecision": ruling.decision}
    if ruling.reason:
        output["permissionDecisionReason"] = f"Team policy: {ruling.reason}. See `planexec policy --help`."
    return {"systemMessage": quote, "hookSpecificOutput": output}


def after_landing(event: dict[str, Any]) -> dict[str, Any]:
    """The session is on a model now, whether it began there, switched, or was moved."""
    if not (model := event.get("to_model") or event.get("model")):
        return {}
    cwd = Path(event.get("cwd") or ".")
    kind = "switched" if "to_model" in event else "started"
    _log(project_at(cwd), event, event=kind, model=model, reason=event.get("source", ""))
    rules = _rules(load(cwd))
    landed = identify(model, event.get("requested_model"), rules.behind)
    response: dict[str, Any] = {}
    if reason := rules.against_model(landed):
        response["systemMessage"] = f"This session is outside the team's policy: {reason}. Change it with /model."
    if guidance := rules.guidance(landed):
        response["hookSpecificOutput"] = {"hookEventName": event["hook_event_name"], "additionalContext": guidance}
    return response
