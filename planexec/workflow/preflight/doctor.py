"""`doctor`: everything that can be learned about the set-up without a request."""

import re
import shutil
from collections.abc import Iterator
from datetime import date

import anyio
from msgspec import Struct

from planexec.claude import faults
from planexec.claude.probe import ClaudeProbe, open_probe
from planexec.config import claude_files, hook_settings
from planexec.config.load import Config
from planexec.config.schema import Policy
from planexec.errors import Status, Stop
from planexec.names import FAMILIES, family
from planexec.policy import trust
from planexec.policy.rules import Rules
from planexec.results import Finding, Level
from planexec.store import spending
from planexec.workflow.preflight.admission import require_programs

SWITCH_HOOKS_SINCE = (2, 1, 251)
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
        self.add("error", code, str(stop))
        self.status = max(self.status, stop.status, key=lambda status: status.exit_code)


def diagnose(config: Config, *, trusted: bool) -> Diagnosis:
    report, project = Diagnosis(), config.project
    if not (trusted := trusted or trust.is_trusted(project)):
        report.add("warning", "trust", "this repository's Claude settings are not trusted yet, and are left out here")
    elif not trust.remembered(project).issuperset(item.digest for item in trust.config_items(config)):
        report.add("warning", "trust", "this project's commands are not trusted yet: a run will ask, or need --trust")

    async def ask_claude_code() -> None:
        async with open_probe(project, trusted=trusted) as claude:
            _about_claude_code(report, claude)
            await _about_models(report, claude, config)

    anyio.run(ask_claude_code)
    for code, message in _overrides(config):
        report.add("warning", code, message)
    _about_checks(report, config)
    _about_hooks(report, config)
    return report


def _about_claude_code(report: Diagnosis, claude: ClaudeProbe) -> None:
    if tuple(map(int, re.findall(r"\d+", claude.version)[:3])) >= SWITCH_HOOKS_SINCE:
        report.add("info", "version", f"Claude Code {claude.version} (the switch hooks need 2.1.251)")
    else:
        report.fail("version", Stop(Status.INVALID, f"Claude Code {claude.version} is too old.", "Upgrade to 2.1.251."))
    if claude.payer:
        report.add("info", "payer", f"paid by: {claude.payer}")
    else:
        report.fail("payer", Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS))


async def _about_models(report: Diagnosis, claude: ClaudeProbe, config: Config) -> None:
    settings, variables = config.settings, claude_files.environment(config.project)
    rules = Rules(settings.policy or Policy(), settings.behind, spending.this_month(config.project), date.today())
    named = (settings.plan, settings.exec, settings.scout, settings.advisor, settings.review, *settings.escalate)
    used, identities = [spec for spec in named if spec], {}
    for spec in dict.fromkeys([*used, *reversed(FAMILIES)]):
        try:
            model = await claude.resolve(spec)
        except Stop as stop:
            report.fail("model", stop) if spec in used else report.add("info", "model", stop.cause)
            continue
        report.add("info", "model", f"{spec} is {model.id}")
        if spec not in used:
            continue
        identities[spec] = rules.identify(model)
        if reason := rules.against_model(identities[spec]):
            report.fail("policy", Stop(Status.REFUSED, f"Policy: {reason}.", "See `planexec policy allow`."))
        pin = f"ANTHROPIC_DEFAULT_{model.name.upper()}_MODEL"
        if model.name in FAMILIES and claude.provider != "firstParty" and pin not in variables:
            report.add("warning", "unpinned", f"{model.name} is not pinned, so an upgrade may move it: set {pin}")
        if model.name in FAMILIES and family(model.id) not in (model.name, None):
            report.add("warning", "override", f"{pin} points {model.name} at another family")
    pair = [identities[spec] for spec in (settings.plan, settings.exec) if spec in identities]
    if len(pair) == 2 and (reason := rules.against_pair(*pair)):
        report.fail("policy", Stop(Status.REFUSED, f"Policy: {reason}.", "Change `plan` or `exec`."))


def _overrides(config: Config) -> Iterator[tuple[str, str]]:
    variables = claude_files.environment(config.project)
    yield from (("override", f"{name} {effect}") for name, effect in _OVERRIDES.items() if variables.get(name))
    for path, settings in claude_files.all_settings(config.project).items():
        if "availableModels" in settings:
            yield "allowlist", f"{path} limits the models to {settings['availableModels']} (availableModels)"
        if settings.get("fallbackModel"):
            yield "override", f"{path} sets fallbackModel; a run stops if that model answers"
        if settings.get("disableAllHooks"):
            yield "hooks", f"{path} sets disableAllHooks, so the policy does not hold in interactive Claude Code"


def _about_checks(report: Diagnosis, config: Config) -> None:
    if not config.settings.verify:
        report.add("warning", "verify", "no `verify` command is configured; `planexec init` looks for one")
        return
    try:
        require_programs(config.settings.verify, config.project)
        report.add("info", "verify", f"checks: {'; '.join(config.settings.verify)}")
    except Stop as stop:
        report.fail("verify", stop)


def _about_hooks(report: Diagnosis, config: Config) -> None:
    files = claude_files.all_settings(config.project)
    places = [str(path) for path, settings in files.items() if hook_settings.is_installed(settings)]
    plugins = (name for settings in files.values() for name, on in settings.get("enabledPlugins", {}).items() if on)
    places += [f"the plugin {name}" for name in plugins if name.startswith("planexec@")]
    if not places:
        level: Level = "warning" if config.settings.policy else "info"
        report.add(level, "hooks", "the hooks are not installed (`planexec hooks install`)")
    elif not shutil.which("planexec-hook"):
        report.add("warning", "hooks", f"the hooks are in {places[0]}, but planexec-hook is not on PATH")
    else:
        report.add("info", "hooks", f"the hooks are in {', '.join(places)}")
