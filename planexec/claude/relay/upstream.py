"""The API behind the relay: how to reach it as Claude Code would, and how to turn Claude Code away from it."""

import shlex
import ssl
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

import anyio
import httpx2

from planexec.claude.relay.messages import HttpError, IncomingRequest, Reply, is_end_to_end
from planexec.errors import Invalid

ANTHROPIC = "https://api.anthropic.com"
LOOPBACK = "127.0.0.1"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_LONGEST_BATCH_MILLISECONDS = 25 * 3600 * 1000


class Upstream:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` has the variables as Claude Code would see them without the relay."""
        self._environment = environment
        self.base_url = (environment.get("ANTHROPIC_BASE_URL") or ANTHROPIC).rstrip("/")
        self._address = urlsplit(self.base_url)
        self.http = self._connect()

    @property
    def name(self) -> str:
        """Return the host and port, without any password that the URL has."""
        return self._address.netloc.rpartition("@")[2]

    @property
    def proxy(self) -> str | None:
        proxy = self._first_of("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
        if not proxy or self._is_exempt_from_proxy():
            return None
        if "://" not in proxy:
            return f"http://{proxy}"
        return proxy

    async def forward(
        self, request: IncomingRequest, reply: Reply, on_success: Callable[[], None] | None = None
    ) -> None:
        """Pass a request on as it came, and its response back as it comes. `on_success` is called in between."""
        headers = {name.encode("latin-1"): value.encode("latin-1") for name, value in request.headers.items()}
        if reply.has_begun:
            headers[b"accept-encoding"] = b"identity"  # it has to follow our own pings
        url = self.base_url + request.target
        outgoing = httpx2.Request(request.method, url, headers=headers, content=request.body)
        try:
            response = await self.http.send(outgoing, stream=True)
        except httpx2.TransportError as error:
            await reply.send_error(HttpError.of_no_connection(self.name, error))
            return
        try:
            if on_success and response.is_success:
                on_success()
            await _copy(response, reply)
        except httpx2.TransportError:
            pass  # the unfinished reply drops Claude Code's connection, as the API has dropped ours
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.http.aclose()

    def variables_for(self, relay_url: str) -> dict[str, str]:
        """Return the variables that send Claude Code to the relay, and leave what it says as it was."""
        exempt = LOOPBACK
        if self._exemptions == ["*"]:
            exempt = "*"  # it means everything only when it stands alone
        elif self._exemptions:
            exempt = ",".join([*self._exemptions, LOOPBACK])
        variables = {
            "ANTHROPIC_BASE_URL": relay_url,
            "NO_PROXY": exempt,
            "no_proxy": exempt,
            # A request can be batched only if it is plain JSON, and holds its whole conversation.
            "CLAUDE_CODE_GZIP_REQUEST_BODIES": "0",
            "CLAUDE_CODE_ZSTD_REQUEST_BODIES": "0",
            "CLAUDE_CODE_TETHER_LIVE": "0",
            # Each request would start with a line that changes, and nothing says that a batch's cache passes over it.
            "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
            # Claude Code gives a stream of pings ten minutes, and a response without a stream five.
            # A batch has its own limit, and `stall-timeout` covers the rest.
            "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
            "API_TIMEOUT_MS": str(_LONGEST_BATCH_MILLISECONDS),
        }
        if self._address.hostname == urlsplit(ANTHROPIC).hostname:
            # Claude Code takes any other address for a gateway, and withholds betas and the shared system cache.
            variables["_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"] = "1"
        return variables

    def restoring_script(self) -> str:
        """Return shell commands that undo `variables_for`, for the programs that Claude Code starts."""
        commands = []
        for name in self.variables_for(""):
            if name in self._environment:
                commands.append(f"export {name}={shlex.quote(self._environment[name])}")
            else:
                commands.append(f"unset {name}")
        return "; ".join(commands)

    def _connect(self) -> httpx2.AsyncClient:
        """Return a client that reaches the API as Claude Code would. The session keeps the time limits."""
        if self._address.scheme not in _DEFAULT_PORTS or not self._address.hostname:
            raise Invalid("ANTHROPIC_BASE_URL is not an http or https address.", "Correct it, or unset it.")
        try:
            return httpx2.AsyncClient(
                proxy=self.proxy,
                verify=self._tls(),
                trust_env=False,
                timeout=None,
                limits=httpx2.Limits(max_connections=None),
            )
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            cause = f"--patient cannot use Claude Code's proxy or certificates: {error}."
            raise Invalid(cause, "Correct them, or run without --patient.") from error

    @property
    def _exemptions(self) -> list[str]:
        return self._first_of("no_proxy", "NO_PROXY").replace(",", " ").split()

    def _is_exempt_from_proxy(self) -> bool:
        host = self._address.hostname or ""
        port = self._address.port or _DEFAULT_PORTS.get(self._address.scheme)
        for exemption in self._exemptions:
            domain = exemption.lower().removeprefix("*").removeprefix(".")
            if exemption == "*" or domain in (host, f"{host}:{port}") or host.endswith(f".{domain}"):
                return True
        return False

    def _tls(self) -> ssl.SSLContext:
        variables = self._environment
        context = httpx2.create_ssl_context(verify=variables.get("NODE_TLS_REJECT_UNAUTHORIZED") != "0")
        if authorities := variables.get("NODE_EXTRA_CA_CERTS"):
            context.load_verify_locations(authorities)
        if certificate := variables.get("CLAUDE_CODE_CLIENT_CERT"):
            passphrase = variables.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "")  # None would prompt at the terminal
            context.load_cert_chain(certificate, variables.get("CLAUDE_CODE_CLIENT_KEY"), passphrase)
        return context

    def _first_of(self, *names: str) -> str:
        for name in names:
            if self._environment.get(name):
                return self._environment[name]
        return ""


async def _copy(response: httpx2.Response, reply: Reply) -> None:
    if not reply.has_begun:
        headers = [(name, value) for name, value in response.headers.raw if is_end_to_end(name.decode("latin-1"))]
        await reply.begin(response.status_code, headers)
    elif not response.is_success:
        await reply.send_error(HttpError(response.status_code, await response.aread()))
        return
    async for chunk in response.aiter_raw():
        await reply.write(chunk)
    await reply.end()
