"""What Claude Code can tell us before anything is spent: who pays, and what each name stands for."""

import json
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from claude_agent_sdk import ClaudeAgentOptions

from planexec.claude import faults
from planexec.claude.process import Process, bind, reply
from planexec.claude.wrapper_trial import SKILL, WrapperTrial
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.names import FAMILIES, LONG_CONTEXT, bare, canonical, family, split_effort
from planexec.project import Project
from planexec.results import SUBSCRIPTION, Model
from planexec.store.git import Git

_PROVIDERS = {"bedrock": "Amazon Bedrock", "vertex": "Google Vertex AI", "foundry": "Microsoft Foundry"}
_TRY_AGAIN = "Check the name and your access with `planexec doctor`, then run the command again."


class Extras(NamedTuple):
    """What the user has added to Claude Code. Each needs tokens in every request, which others are spared."""

    skills: tuple[str, ...] = ()
    mcp_servers: bool = False
    memories: bool = False
    notebooks: bool = False
    hooks_after_tools: bool = False
    calls_wrapper: bool | None = None
    """Whether shell commands go through planexec's wrapper; None if that could not be tried."""


class ClaudeProbe:
    def __init__(self, project: Project, scratch: Path, *, trusted: bool) -> None:
        self._heard: list[str] = []
        self.info: dict[str, Any] = {}
        self._project = project
        # Starting on no real model makes a switch to any real one a change, which our hook then sees.
        options = ClaudeAgentOptions(cwd=project.workdir, model="planexec-probe", tools=["Bash"])
        self._trial = WrapperTrial(scratch)
        options.add_dirs = [scratch]
        options.extra_args["no-session-persistence"] = None
        settings = {"disableAllHooks": True, "disableSkillShellExecution": False, "sandbox": {"enabled": False}}
        options.settings = json.dumps({**settings, "env": self._trial.variables})
        if not trusted:
            options.setting_sources = ["user"]
            options.strict_mcp_config = True
        options.hooks = bind(PreModelSwitch=self._overhear)
        self.process = Process(options)

    async def load(self) -> None:
        self.info = await self.process.client.get_server_info() or {}

    async def extras(self) -> Extras:
        skills = []
        for command in self.info.get("commands", ()):
            is_mcp_prompt = re.search(r"[(),*]", command["name"])
            if not command.get("builtin") and not is_mcp_prompt:
                skills.append(command["name"])
        calls_wrapper = None
        if SKILL in skills:  # it is not loaded along with the user's settings alone
            skills.remove(SKILL)
            calls_wrapper = await self._trial.run(self.process.client)
        mcp_status = await self.process.client.get_mcp_status()
        return Extras(
            skills=tuple(skills),
            mcp_servers=bool(mcp_status["mcpServers"]),
            memories=claude_files.has_memories(self._project),
            hooks_after_tools=bool(skills) or claude_files.may_have_hooks_after_tools(self._project),
            notebooks=await anyio.to_thread.run_sync(_has_notebooks, self._project),
            calls_wrapper=calls_wrapper,
        )

    @property
    def version(self) -> str:
        return str(self.info.get("claude_code_version", "unknown"))

    @property
    def provider(self) -> str:
        return str(self.info.get("account", {}).get("apiProvider", "firstParty"))

    @property
    def payer(self) -> str | None:
        """Return who pays, or None when there are no credentials."""
        account = self.info.get("account", {})
        if self.provider != "firstParty":
            return _PROVIDERS.get(self.provider, self.provider)
        if account.get("apiKeySource", "none") != "none":
            return "API key"
        token = account.get("tokenSource", "none")
        if account.get("subscriptionType") or "OAUTH" in token or token == "claude.ai":
            return SUBSCRIPTION
        return None if token == "none" else "API token"

    async def resolve(self, spec: str) -> Model:
        """Return the model that a name stands for. Sessions get the id, because the alias `haiku` plans on Sonnet."""
        name, effort = split_effort(spec)
        model_id = bare(name)
        if model_id in (*FAMILIES, "best", "default"):
            model_id = self._listed.get(model_id) or await self._try(model_id)
        if name != bare(name):
            model_id = bare(model_id) + LONG_CONTEXT
        return Model(name, model_id, effort)

    async def check_allowed(self, model: Model) -> None:
        """Refuse a model outside the allowlist: a session that starts on it would silently run another."""
        listed = self._listed.values()
        is_restricted = not set(map(family, listed)).issuperset(FAMILIES)
        if is_restricted and canonical(model.id) not in map(canonical, listed):
            await self._try(model.id)

    async def check_answers(self, model: Model) -> None:
        """Make sure that the model answers, at the price of one token."""
        await self._try(model.id)

    @property
    def _listed(self) -> dict[str, str]:
        return {row["value"]: row["resolvedModel"] for row in self.info.get("models", ()) if "resolvedModel" in row}

    async def _try(self, name: str) -> str:
        """Ask for a switch and refuse it ourselves: by then Claude Code has resolved, vetted and probed the name."""
        self._heard.clear()
        try:
            await self.process.client.set_model(name)
        except Exception as error:
            if not self._heard:
                raise faults.from_set_model(error, name, _TRY_AGAIN) from error
        if self._heard:
            return self._heard[0]
        # With no hook call there was no change: an allowlist had already put us on the default.
        resolved = self._listed.get("default", name)
        if name in FAMILIES and family(resolved) not in (name, None):
            raise Stop(Status.REFUSED, f"Claude Code puts {resolved} in the place of {name}.", _TRY_AGAIN)
        return resolved

    async def _overhear(self, event: dict[str, Any]) -> dict[str, Any]:
        self._heard.append(event["to_model"])
        return reply("PreModelSwitch", permissionDecision="deny", permissionDecisionReason="only asking")


def _has_notebooks(project: Project) -> bool:
    return project.is_git and bool(Git(project.root).run("ls-files", "--", "*.ipynb"))


@asynccontextmanager
async def open_probe(project: Project, *, trusted: bool = True) -> AsyncIterator[ClaudeProbe]:
    with tempfile.TemporaryDirectory(prefix="planexec-") as scratch:
        probe = ClaudeProbe(project, Path(scratch), trusted=trusted)
        try:
            await probe.process.start()
            await probe.load()
            yield probe
        finally:
            with anyio.CancelScope(shield=True):
                await probe.process.stop()
