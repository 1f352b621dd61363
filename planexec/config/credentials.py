"""Which variables hold secrets. What is kept from commands is also kept out of whatever is stored or sent."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

REDACTED = "[redacted]"
OWN_KEY = "PLANEXEC_API_KEY"
"""It pays for planexec alone: Claude Code does not know of it."""
_SHORTEST_SECRET = 12
"""A shorter value, such as `dummy`, may well be an ordinary word. It is redacted only where it is given as a secret."""

_SECRET_NAME = re.compile(
    r"""
      (?:^|_) (?: KEY | APIKEY | PASS | PASSWD | PASSPHRASE | PAT | AUTH | CREDENTIALS? | COOKIE ) (?:_|$)
    | (?: TOKEN | SECRETS? | PASSWORD ) (?:_|$)     # also PGPASSWORD, but not MAX_TOKENS
    | (?: _PWD | SSHPASS ) $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NAME_OF_THE_SECRET_ITSELF = re.compile(
    r"(?:TOKEN|SECRET|PASS(?:WORD|PHRASE)?|(?:SECRET|API|ACCESS)_?KEY)$", re.IGNORECASE
)
_PATH_OR_NAME = re.compile(r"[/~].*|[a-z_./-]+")  # as AUTH_BACKEND, PROJECT_KEY and SSH_AUTH_SOCK hold
_PASSWORD_IN_VALUE = re.compile(
    r"""
      (?<=://) (?P<user>[^\s:/@]*) : (?P<of_user>[^\s/]+) (?=@)                      # postgres://app:PASSWORD@host
    | (?<=://) (?P<token>[^\s:/@]{20,}) (?=@)                                       # https://TOKEN@host
    | \b (?:password|pwd) = (?P<of_field>[^\s;&]+)                                  # host=db password=PASSWORD
    """,
    re.VERBOSE | re.IGNORECASE,
)

_MODEL_CREDENTIALS = (
    OWN_KEY,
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


def without_passwords(value: str) -> str:
    """Return an address less its password. Dropped whole, it would send a tool to a default, such as a public index."""
    return _PASSWORD_IN_VALUE.sub(lambda found: found["user"] or "", value)


class Credentials:
    """The secrets in an environment."""

    def __init__(self, environment: Mapping[str, str], key_variables: Iterable[str] = ()) -> None:
        """`key_variables` are those that pay for models on servers of their own."""
        self.names = _models_credentials(environment, key_variables)
        """The variables with which Claude Code pays for the model, which no command gets."""
        self.other_names = set(filter(is_named_like_a_secret, environment)) - self.names
        """Those that no confined command gets."""
        self.cleaned: dict[str, str] = {}
        """Those that a confined command gets without the password that they hold."""
        self._redactions: dict[str, str] = {}

        for name, value in environment.items():
            if name in self.names or name in self.other_names:
                self._add_variable(name, value)
            elif without_passwords(value) != value:
                self.cleaned[name] = without_passwords(value)
            for found in _PASSWORD_IN_VALUE.finditer(value):
                self._add_password(found)

    @property
    def are_any(self) -> bool:
        return bool(self._redactions)

    def appear_in(self, value: object) -> bool:
        """Say whether text, or lists and dictionaries that hold text, have a secret in them."""
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            return any(map(self.appear_in, value))
        return isinstance(value, str) and any(secret in value for secret in self._redactions)

    def redact(self, value: Any) -> Any:
        """Return text, or lists and dictionaries that hold text, with each secret taken out."""
        if isinstance(value, dict):
            return {key: self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            for secret in sorted(self._redactions, key=len, reverse=True):
                value = value.replace(secret, self._redactions[secret])
        return value

    def _add_variable(self, name: str, value: str) -> None:
        is_the_secret_itself = name in self.names or _NAME_OF_THE_SECRET_ITSELF.search(name)
        may_be_ordinary = _PATH_OR_NAME.fullmatch(value) and not is_the_secret_itself
        if len(value) >= _SHORTEST_SECRET and not may_be_ordinary:
            self._redactions[value] = REDACTED
        elif value:
            self._redactions[f"{name}={value}"] = f"{name}={REDACTED}"

    def _add_password(self, found: re.Match[str]) -> None:
        password = found["of_user"] or found["token"] or found["of_field"]
        if len(password) >= _SHORTEST_SECRET:
            self._redactions[password] = REDACTED
        elif found["of_user"]:
            self._redactions[f":{password}@"] = f":{REDACTED}@"
        else:
            self._redactions[found[0]] = found[0].removesuffix(password) + REDACTED


def _models_credentials(environment: Mapping[str, str], key_variables: Iterable[str]) -> set[str]:
    """Return the variables that may pay for a model, and any other that holds the same key."""
    names = {*_MODEL_CREDENTIALS, *key_variables}
    for name in environment:
        if name.startswith(("ANTHROPIC_", "CLAUDE_")) and is_named_like_a_secret(name):
            names.add(name)
    for switch, providers_names in _PROVIDERS_CREDENTIALS.items():
        if environment.get(switch, "").lower() not in ("", "0", "false"):
            names.update(providers_names)

    keys = {environment[name] for name in names if len(environment.get(name, "")) >= _SHORTEST_SECRET}
    return names | {name for name, value in environment.items() if value in keys}
