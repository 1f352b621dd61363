"""Which variables hold secrets, and keeping the model's own out of whatever is stored or sent."""

import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[redacted]"
_SHORTEST_SECRET = 12
"""A shorter value is a gateway's placeholder, such as `dummy`, which may well be an ordinary word in the output."""

_SECRET_NAME = re.compile(
    r"""
      (?:^|_) (?: KEY | APIKEY | PASS | PASSWD | PASSPHRASE | PAT | AUTH | CREDENTIALS? | COOKIE ) (?:_|$)
    | (?: TOKEN | SECRETS? | PASSWORD ) (?:_|$)     # also PGPASSWORD, but not MAX_TOKENS
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MODEL_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_MESSAGING_TOKEN",  # Claude Code sets this one itself
)
_PROVIDERS_CREDENTIALS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_APPLICATION_CREDENTIALS",),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_CLIENT_SECRET",),
}


def is_named_like_a_secret(variable: str) -> bool:
    is_gits_own = variable.startswith("GIT_CONFIG_KEY_")  # the name of a setting, without which git refuses to run
    return bool(_SECRET_NAME.search(variable)) and not is_gits_own


class Credentials:
    """The variables with which Claude Code pays for the model."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.names = set(_MODEL_CREDENTIALS)
        for name in environment:
            if name.startswith(("ANTHROPIC_", "CLAUDE_")) and is_named_like_a_secret(name):
                self.names.add(name)
        for switch, names in _PROVIDERS_CREDENTIALS.items():
            if environment.get(switch, "").lower() not in ("", "0", "false"):
                self.names.update(names)

        self.redacted_names = sorted(name for name in self.names if len(environment.get(name, "")) >= _SHORTEST_SECRET)
        self._values = sorted({environment[name] for name in self.redacted_names}, key=len, reverse=True)
        copies = [name for name, value in environment.items() if value in self._values]
        self.names.update(copies)

    def appear_in(self, value: object) -> bool:
        if not self._values:
            return False
        text = str(value)
        return any(secret in text for secret in self._values)

    def redact(self, value: Any) -> Any:
        """Return text, or lists and dictionaries that hold text, with each credential taken out."""
        if isinstance(value, dict):
            return {key: self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, REDACTED)
        return value
