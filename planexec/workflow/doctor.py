"""`doctor`: everything that can be learned about the set-up without a request."""

import re
import shutil
import socket
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from msgspec import Struct

from planexec.claude import endpoints, faults, process
from planexec.claude.context import Extras
from planexec.claude.probe import ClaudeProbe, open_probe
from planexec.config import claude_files, hook_settings
from planexec.config.load import Config
from planexec.config.schema import Endpoint, Settings
from planexec.errors import Invalid, Status, Stop
from planexec.names import FAMILIES, describe_lost_effort, family
from planexec.policy import trust
from planexec.policy.rules import Rules
from planexec.results import Finding, Level, Model, describe_sandbox
from planexec.sandbox.sandbox import Sandbox
from planexec.store import spending
from planexec.store.git import Git
from planexec.workflow.admission import require_programs
from planexec.workflow.sandboxing import try_to_turn_on

OLDEST_CLAUDE_CODE = "2.1.251"
"""The first with the switch hooks."""
OLDEST_GIT = "2.31"
"""The first with `rev-parse --path-format`."""
_CONNECT_SECONDS = 5
_OVERRIDES = {
    "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "beats the subagent hook in interactive Claude Code (a planexec run clears it)",
    "CLAUDE_CODE_EFFORT_LEVEL": "sets the effort of every model, unless one of the run's names has an :effort",
    "ANTHROPIC_MODEL": "chooses interactive Claude Code's model, whatever the policy says",
}


class Diagnosis(Struct):
    status: Status = Status.OK
    findings: list[Finding] = []

    def add(self, level: Level, code: str, message: str) -> None:
        self.findings.append(Finding(level, code, None, message))

    def fail(self, code: str, stop: Stop) -> None:
        """Add an error. The one with the highest exit code gives the status."""
        self.add("error", code, str(stop))
        if stop.status.exit_code > self.status.exit_code:
            self.status = stop.status


def diagnose(config: Config, *, trusted: bool) -> Diagnosis:
    report = Diagnosis()
    _check_git(report, config)
    if report.status is not Status.OK:
        return report  # the other checks need it

    is_trusted = trusted or trust.is_trusted(config.project)
    _check_trust(report, config, is_trusted)
    extras = anyio.run(_ask_claude_code, report, config, is_trusted, trusted or _has_trusted_config(config))
    _check_overrides(report, config)
    _check_sandbox(report, config, extras)
    _check_verify(report, config)
    _check_hooks(report, config)
    return report


def _version_in(text: str) -> list[int]:
    """Return the numbers of a version, such as [2, 39, 5] for `git version 2.39.5 (Apple Git-154)`."""
    numbers = re.findall(r"\d+", text)
    return [int(number) for number in numbers[:3]]


def _check_git(report: Diagnosis, config: Config) -> None:
    try:
        version = Git(config.project.workdir).text("version")
    except Stop as stop:
        report.fail("git", stop)
        return
    if _version_in(version) >= _version_in(OLDEST_GIT):
        report.add("info", "git", f"{version} (planexec needs {OLDEST_GIT})")
    else:
        report.fail("git", Invalid(f"{version} is too old.", f"Upgrade to {OLDEST_GIT} or later."))


def _check_trust(report: Diagnosis, config: Config, is_trusted: bool) -> None:
    if not is_trusted:
        report.add("warning", "trust", "this repository's Claude settings are not trusted yet, and are left out here")
        return
    if not _has_trusted_config(config):
        report.add("warning", "trust", "this project's commands are not trusted yet: a run will ask, or need --trust")


def _has_trusted_config(config: Config) -> bool:
    agreed = trust.remembered(config.project)
    return all(item.digest in agreed for item in trust.config_items(config))


async def _ask_claude_code(report: Diagnosis, config: Config, is_trusted: bool, may_connect: bool) -> Extras:
    async with open_probe(config.project, trusted=is_trusted) as claude:
        _check_claude_code(report, claude)
        models = await _resolve_models(report, claude, config.settings)
        _check_payers(report, claude, models, config, may_connect=may_connect)
        for model in models.values():
            _check_alias(report, model, claude.provider, config)
        _check_policy(report, models, config)
        return await claude.extras()


def _check_claude_code(report: Diagnosis, claude: ClaudeProbe) -> None:
    name = f"Claude Code {claude.version}"
    if _version_in(claude.version) >= _version_in(OLDEST_CLAUDE_CODE):
        report.add("info", "version", f"{name} (the switch hooks need {OLDEST_CLAUDE_CODE})")
    else:
        report.fail("version", Invalid(f"{name} is too old.", f"Upgrade it with `{faults.upgrade_command()}`."))
    if process.sdk_version() != process.TESTED_SDK:
        versions = f"claude-agent-sdk {process.sdk_version()} is untested, unlike {process.TESTED_SDK}"
        report.add("warning", "untested", f"{versions}: a run says so if it has to do without a feature")


def _check_payers(
    report: Diagnosis, claude: ClaudeProbe, models: dict[str, Model], config: Config, *, may_connect: bool
) -> None:
    by_name = {name: config.settings.endpoint_of(name) for name in models}
    for name, endpoint in by_name.items():
        if endpoint and may_connect:
            _check_endpoint(report, name, endpoint, config)
    if by_name and all(by_name.values()):
        return
    if claude.payer:
        report.add("info", "payer", f"paid by: {claude.payer}")
    else:
        report.fail("payer", Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS))


def _check_endpoint(report: Diagnosis, name: str, endpoint: Endpoint, config: Config) -> None:
    """See that the key is set and the server is there. Nothing is sent to it."""
    address = urlsplit(endpoint.base_url)
    try:
        endpoints.require_key(name, endpoint, claude_files.environment(config.project))
        port = address.port or socket.getservbyname(address.scheme)
        connection = socket.create_connection((address.hostname, port), _CONNECT_SECONDS)
        connection.close()
    except Stop as stop:
        report.fail("endpoint", stop)
    except (OSError, ValueError) as error:
        report.add("warning", "endpoint", f"{name} is at {endpoint.base_url}, which takes no connection: {error}")
    else:
        report.add("info", "endpoint", f"{name} is at {endpoint.base_url}, with {endpoint.key_env or 'no key'}")


async def _resolve_models(report: Diagnosis, claude: ClaudeProbe, settings: Settings) -> dict[str, Model]:
    """Report what each alias and each configured name stands for. Return the models of the configured ones."""
    named = (settings.plan, settings.exec, settings.scout, settings.advisor, settings.review, *settings.escalate)
    configured = [name for name in named if name]
    models = {}
    for name in dict.fromkeys([*configured, *reversed(FAMILIES)]):
        try:
            model = await claude.resolve(name)
        except Stop as stop:
            if name in configured:
                report.fail("model", stop)
            else:
                report.add("info", "model", stop.cause)
            continue
        report.add("info", "model", f"{name} is {model}")
        warning = describe_lost_effort(name, model.id, model.effort)
        if warning:
            report.add("warning", "effort", warning)
        if name in configured:
            models[name] = model
    return models


def _check_alias(report: Diagnosis, model: Model, provider: str, config: Config) -> None:
    if model.name not in FAMILIES:
        return
    pin = f"ANTHROPIC_DEFAULT_{model.name.upper()}_MODEL"
    if provider != "firstParty" and pin not in claude_files.environment(config.project):
        report.add("warning", "unpinned", f"{model.name} is not pinned, so an upgrade may move it: set {pin}")
    if family(model.id) not in (model.name, None):
        report.add("warning", "override", f"{pin} points {model.name} at another family")


def _check_policy(report: Diagnosis, models: dict[str, Model], config: Config) -> None:
    environment = claude_files.environment(config.project)
    rules = Rules.of(config.settings, environment, spending.this_month(config.project))
    for model in models.values():
        reason = rules.against_model(rules.identify(model))
        if reason:
            report.fail("policy", Stop(Status.REFUSED, f"Policy: {reason}.", "See `planexec policy allow`."))

    planner = models.get(config.settings.plan)
    executor = models.get(config.settings.exec)
    if planner and executor:
        reason = rules.against_pair(rules.identify(planner), rules.identify(executor))
        if reason:
            report.fail("policy", Stop(Status.REFUSED, f"Policy: {reason}.", "Change `plan` or `exec`."))


def _check_overrides(report: Diagnosis, config: Config) -> None:
    """Warn of the variables and settings by which Claude Code would choose a model itself."""
    environment = claude_files.environment(config.project)
    for name, effect in _OVERRIDES.items():
        if environment.get(name):
            report.add("warning", "override", f"{name} {effect}")

    for path, settings in claude_files.all_settings(config.project).items():
        if "availableModels" in settings:
            allowed = settings["availableModels"]
            report.add("warning", "allowlist", f"{path} limits the models to {allowed} (availableModels)")
        if settings.get("fallbackModel"):
            report.add("warning", "override", f"{path} sets fallbackModel; a run stops if that model answers")
        if settings.get("disableAllHooks"):
            message = f"{path} sets disableAllHooks, so the policy does not hold in interactive Claude Code"
            report.add("warning", "hooks", message)


def _check_sandbox(report: Diagnosis, config: Config, extras: Extras) -> None:
    with tempfile.TemporaryDirectory(prefix="planexec-") as scratch:
        sandbox = Sandbox(config.project, config.settings, Path(scratch, "sandbox"))
        try:
            chosen = try_to_turn_on(sandbox, config.settings, extras)
        except Stop as stop:
            report.fail("sandbox", stop)
            return
        finally:
            sandbox.close()
    level: Level = "info" if chosen.mechanism else "warning"
    report.add(level, "sandbox", f"sandbox: {describe_sandbox(chosen.mechanism, chosen.note)}")


def _check_verify(report: Diagnosis, config: Config) -> None:
    commands = config.settings.verify
    if not commands:
        report.add("warning", "verify", "no `verify` command is configured; `planexec init` looks for one")
        return
    try:
        require_programs(commands, config.project)
    except Stop as stop:
        report.fail("verify", stop)
        return
    report.add("info", "verify", f"checks: {'; '.join(commands)}")


def _check_hooks(report: Diagnosis, config: Config) -> None:
    places = _places_with_hooks(config)
    if not places:
        level: Level = "warning" if config.settings.policy else "info"
        report.add(level, "hooks", "the hooks are not installed (`planexec hooks install`)")
    elif not shutil.which("planexec-hook"):
        report.add("warning", "hooks", f"the hooks are in {places[0]}, but planexec-hook is not on PATH")
    else:
        report.add("info", "hooks", f"the hooks are in {', '.join(places)}")


def _places_with_hooks(config: Config) -> list[str]:
    """Return the settings files, and then the plugins, that hold planexec's hooks."""
    files = []
    plugins = []
    for path, settings in claude_files.all_settings(config.project).items():
        if hook_settings.is_installed(settings):
            files.append(str(path))
        for name, is_enabled in settings.get("enabledPlugins", {}).items():
            if is_enabled and name.startswith("planexec@"):
                plugins.append(f"the plugin {name}")
    return files + plugins
