"""What Claude Code can tell us for free: who pays, what each name stands for, and how it runs commands."""

import json
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, ClaudeSDKClient

from planexec.claude import endpoints, faults
from planexec.claude.context import Extras
from planexec.claude.faults import ApiError
from planexec.claude.outage import Reachability, with_retries
from planexec.claude.process import Process, bind, reply, user_message
from planexec.config import claude_files
from planexec.config.schema import Endpoint
from planexec.errors import Status, Stop
from planexec.events import Event
from planexec.files import bundled, replace_bytes
from planexec.names import EFFORTS, FAMILIES, LONG_CONTEXT, bare, canonical, family, nearest_effort, split_effort
from planexec.project import Project
from planexec.results import SUBSCRIPTION, Model
from planexec.sandbox.launchers import Launchers
from planexec.store.git import Git

_PROVIDERS = {"bedrock": "Amazon Bedrock", "vertex": "Google Vertex AI", "foundry": "Microsoft Foundry"}
_NO_MODEL = "planexec-probe"
"""Starting on no real model makes a switch to any real one a change, which our hook then sees."""
_TRY_AGAIN = "Check the name and your access with `planexec doctor`, then run the command again."

_TRIAL_SKILL = "planexec-wrapper-trial"
_TRIAL_SECONDS = 20


class ClaudeProbe:
    def __init__(
        self, project: Project, scratch: Path, *, trusted: bool, model: str, endpoint: Endpoint | None
    ) -> None:
        self._heard: list[str] = []
        self.info: dict[str, Any] = {}
        self._project = project
        self._trusted = trusted
        self._reachability = Reachability()
        self._emit: Callable[[Event], None] | None = None
        options = ClaudeAgentOptions(cwd=project.workdir, model=model, tools=["Bash"])
        self._trial = WrapperTrial(scratch)
        options.add_dirs = [scratch]
        options.extra_args["no-session-persistence"] = None
        settings = {"disableAllHooks": True, "disableSkillShellExecution": False, "sandbox": {"enabled": False}}
        options.settings = json.dumps({**settings, "env": self._trial.variables})
        if not trusted:
            options.setting_sources = ["user"]
            options.strict_mcp_config = True
        options.hooks = bind(PreModelSwitch=self._overhear)
        endpoints.point_at(options, endpoint)
        self.process = Process(options)

    async def load(self) -> None:
        self.info = await self.process.client.get_server_info() or {}

    def retry_passing_faults(self, reachability: Reachability, emit: Callable[[Event], None]) -> None:
        """Wait out failed requests from now on, as a run does. Other commands report the first one."""
        self._reachability = reachability
        self._emit = emit

    async def extras(self) -> Extras:
        skills = []
        for command in self.info.get("commands", ()):
            is_mcp_prompt = re.search(r"[(),*]", command["name"])
            is_our_own = command["name"].startswith("planexec:")
            if not (command.get("builtin") or is_mcp_prompt or is_our_own):
                skills.append(command["name"])
        calls_wrapper = None
        if _TRIAL_SKILL in skills:  # it is not loaded along with the user's settings alone
            skills.remove(_TRIAL_SKILL)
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
        """Return the model that a name stands for, at the effort that it can be given.

        Sessions get the id, because the alias `haiku` plans on Sonnet.
        """
        name, effort = split_effort(spec)
        model_id = bare(name)
        if model_id in (*FAMILIES, "best", "default"):
            model_id = self._listed.get(model_id) or await self._try(model_id)
        if name != bare(name):
            model_id = bare(model_id) + LONG_CONTEXT
        if effort:
            effort = nearest_effort(effort, await self._effort_levels(model_id))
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
        self._reachability.has_answered = True

    async def error_from(self, model: Model) -> ApiError | None:
        """Return how a one-token request to the model fails, if it does."""
        try:
            await self.process.client.set_model(model.id)
        except Exception as error:
            return ApiError.from_probe(error)
        return None

    async def _effort_levels(self, model_id: str) -> list[str]:
        """Return the efforts that Claude Code would send. It lists only its aliases, and the model that it is on."""
        row = self._row_of(model_id)
        if row is None:
            async with open_probe(self._project, trusted=self._trusted, model=model_id) as on_that_model:
                row = on_that_model._row_of(model_id)
        if row is None:  # an allowlist excludes it, which `check_allowed` reports
            return list(EFFORTS)
        return list(row.get("supportedEffortLevels", ()))

    def _row_of(self, model_id: str) -> dict[str, Any] | None:
        for row in self.info.get("models", ()):
            if bare(row.get("resolvedModel", "")) == bare(model_id):
                return dict(row)
        return None

    @property
    def _listed(self) -> dict[str, str]:
        return {row["value"]: row["resolvedModel"] for row in self.info.get("models", ()) if "resolvedModel" in row}

    async def _try(self, name: str) -> str:
        """Ask for a switch and refuse it ourselves: by then Claude Code has resolved, vetted and probed the name."""
        self._heard.clear()
        set_model = partial(self.process.client.set_model, name)
        try:
            if self._emit:
                await with_retries(set_model, ApiError.from_probe, self._reachability, self._emit)
            else:
                await set_model()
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
async def open_probe(
    project: Project, *, trusted: bool = True, model: str = _NO_MODEL, endpoint: Endpoint | None = None
) -> AsyncIterator[ClaudeProbe]:
    with tempfile.TemporaryDirectory(prefix="planexec-", ignore_cleanup_errors=True) as scratch:
        probe = ClaudeProbe(project, Path(scratch), trusted=trusted, model=model, endpoint=endpoint)
        try:
            await probe.process.start()
            await probe.load()
            yield probe
        finally:
            with anyio.CancelScope(shield=True):
                await probe.process.stop()


class WrapperTrial:
    """A skill's `!` command goes the same way as the Bash tool's, and needs no model to start it."""

    def __init__(self, folder: Path) -> None:
        """Write the skill into `folder`, which the session must have among its directories."""
        skill = bundled("templates") / "wrapper-trial.md"
        replace_bytes(folder / ".claude/skills" / _TRIAL_SKILL / "SKILL.md", skill.read_bytes())
        self._launchers = Launchers(folder)
        self._launchers.set_usual("exit 1")
        self.variables = self._launchers.variables({})

    async def run(self, client: ClaudeSDKClient) -> bool | None:
        """Return whether the wrapper was called, or None if Claude Code's settings kept the command from running."""
        has_run = False
        with anyio.move_on_after(_TRIAL_SECONDS):
            await client.query(user_message(f"/{_TRIAL_SKILL}", shouldQuery=False))
            async for response in client.receive_response():
                if isinstance(response, AssistantMessage) and "Shell command failed" in str(response.content):
                    has_run = True
        if self._launchers.was_called:
            return True
        return False if has_run else None
