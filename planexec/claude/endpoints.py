"""Which server a Claude Code process sends its requests to, and with which key."""

import json
import os
import shlex
from collections.abc import Mapping

from claude_agent_sdk import ClaudeAgentOptions
from msgspec.structs import replace

from planexec.config.credentials import OWN_KEY
from planexec.config.schema import Endpoint, Settings
from planexec.errors import Invalid
from planexec.results import Model, Models

_OTHER_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_OTHER_ROUTES = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)


def point_at(options: ClaudeAgentOptions, endpoint: Endpoint | None) -> None:
    """Send a process to a model's own server or, with none, have planexec's own key pay if there is one.

    It is all said in the settings, which beat the user's own. The key comes by a helper, and so is on no command line.
    """
    variables = dict.fromkeys(_OTHER_CREDENTIALS, "")
    if endpoint:
        variables |= dict.fromkeys(_OTHER_ROUTES, "")
        variables["ANTHROPIC_BASE_URL"] = endpoint.base_url
        # With no key at all, Claude Code would send the user's login.
        helper = f"printenv {endpoint.key_env}" if endpoint.key_env else "echo unused"
        options.env["_PLANEXEC_RESTORE"] = _restoring("ANTHROPIC_BASE_URL")  # see wrapper.sh
    elif os.environ.get(OWN_KEY):
        helper = f"printenv {OWN_KEY}"
    else:
        return
    settings = json.loads(options.settings or "{}")
    settings["env"] = settings.get("env", {}) | variables
    settings["apiKeyHelper"] = helper
    options.settings = json.dumps(settings)


def _restoring(name: str) -> str:
    if name in os.environ:
        return f"export {name}={shlex.quote(os.environ[name])}"
    return f"unset {name}"


def require_key(model: str, endpoint: Endpoint, environment: Mapping[str, str]) -> None:
    if endpoint.key_env and not environment.get(endpoint.key_env):
        raise Invalid(f"{endpoint.key_env}, the `key-env` of {model}, is not set.", "Export it, and try again.")


def within_reach_of(own: Model, models: Models, settings: Settings) -> Models:
    """Return the models as a session on `own` can use them: in the place of one that is elsewhere, its own."""

    def or_own(model: Model) -> Model:
        return model if settings.endpoint_of(model.name) == settings.endpoint_of(own.name) else own

    return replace(models, scout=or_own(models.scout), executor=or_own(models.executor))
