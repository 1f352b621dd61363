"""Points a Claude Code process at the relay behind `--patient`, and tries that out before anything is paid."""

import json
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import anyio
from claude_agent_sdk import ClaudeAgentOptions

from planexec.claude import endpoints, faults
from planexec.claude.faults import ApiError
from planexec.claude.outage import FailedRequest, Reachability, with_retries
from planexec.claude.probe import ClaudeProbe, open_probe
from planexec.claude.process import Process, configured_variables
from planexec.claude.relay import WITHOUT_PATIENT, RelayAccess
from planexec.claude.relay.messages import HttpError
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.events import Waiting
from planexec.project import Project
from planexec.results import SUBSCRIPTION

if TYPE_CHECKING:
    from planexec.claude.relay.relay import Relay

_TRIAL_SECONDS = 30


def point_at_relay(options: ClaudeAgentOptions, access: RelayAccess) -> None:
    """Add the relay to the settings, which beat the user's own, and move them from the command line to a file."""
    settings = json.loads(options.settings or "{}")
    settings["env"] = settings.get("env", {}) | access.variables
    file = access.private_folder / "settings.json"
    file.write_text(json.dumps(settings))
    options.settings = str(file)
    options.env["_PLANEXEC_RESTORE"] = access.restoring_script  # see wrapper.sh


async def environment_to_relay(project: Project) -> dict[str, str]:
    """Return the variables by which Claude Code finds the API, or raise Stop if it pays in a way that has no batches.

    It is asked, because a guess at which settings apply could send a gateway's key to the wrong place.
    """
    async with open_probe(project) as probe:
        _require_api_key(probe)
        configured = await configured_variables(probe.process.client)
    variables = {**os.environ, **claude_files.account_variables(), **configured}
    return {name: str(value) for name, value in variables.items()}


async def require_batches(relay: "Relay", project: Project, on_retry: Callable[[Waiting], None] | None) -> None:
    """Raise Stop unless Claude Code's requests reach the relay, with credentials for which there are batches.

    Passing faults are waited out only if there is an `on_retry` to show them.
    """
    with relay.access_to(relay.borrow_credentials) as access:
        await _send_one_request(project, access)
    if not relay.has_credentials:
        cause = "Claude Code does not reach the relay that --patient needs; a managed setting may fix its address."
        raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT)
    await require_listing(relay, on_retry)


async def require_listing(relay: "Relay", on_retry: Callable[[Waiting], None] | None) -> None:
    """List the batches, retrying and giving up as for a live request."""
    try:
        if on_retry:
            await with_retries(relay.api.try_listing, _as_api_error, Reachability(), on_retry)
        else:
            await relay.api.try_listing()
    except HttpError as response:
        error = _as_api_error(response)
        if error is None:
            host = relay.upstream.name
            cause = f"--patient needs the Message Batches API, which {host} does not offer you ({response})."
            raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT) from None
        resets_at = FailedRequest(error, attempt=1, seconds=error.retry_after).resets_at(time.time())
        raise faults.from_api_error(error, "batches", resets_at=resets_at) from None


def _as_api_error(response: Exception) -> ApiError | None:
    """Return a failure as a live request could have had it, or None if it is no such thing."""
    if not isinstance(response, HttpError):
        return None
    message = response.document["error"]["message"]
    if response.connection_error:
        return ApiError(None, message=message)
    error = ApiError.of_response(response.status, message, response.retry_after)
    if response.may_mean_no_support and not error.is_spend_cap:
        return None
    return error


async def _send_one_request(project: Project, access: RelayAccess) -> None:
    """Have Claude Code ask for a model that does not exist, so that nothing is billed even if it avoids the relay."""
    options = ClaudeAgentOptions(cwd=project.workdir, model="planexec-probe", tools=[], strict_mcp_config=True)
    options.extra_args["no-session-persistence"] = None
    options.settings = json.dumps({"disableAllHooks": True})
    endpoints.point_at(options, None)
    point_at_relay(options, access)
    process = Process(options)
    try:
        await process.start()
        await process.client.query("?")
        with anyio.move_on_after(_TRIAL_SECONDS):
            async for _ in process.client.receive_response():
                pass
    finally:
        with anyio.CancelScope(shield=True):
            await process.stop()


def _require_api_key(probe: ClaudeProbe) -> None:
    payer = probe.payer
    if not payer:
        raise Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS)
    if payer == SUBSCRIPTION:
        cause = "--patient needs an API key: a subscription has no Message Batches API, and no price to halve."
        raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT)
    if probe.provider != "firstParty":
        cause = f"--patient needs Anthropic's Message Batches API, which {payer} does not have."
        raise Stop(Status.REFUSED, cause, WITHOUT_PATIENT)
