"""`trilogue mcp`: the daemon's `/mcp`, for a client that can only start a program."""

import importlib.metadata
import os
from typing import Any

import attrs
import httpx
import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from trilogue.api.bodies import LARGE_BODIES
from trilogue.api.client._wire import refusal, unreachable
from trilogue.api.mcp import catalog, results
from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.secrets import Secrets

from . import remote
from .flags import Target

_HEADERS = {
    "accept": "application/json",
    "content-type": "application/json",
    "mcp-protocol-version": "2025-11-25",  # The daemon keeps no state, so it needs no handshake.
}
_IN_DOUBT = "The call may have taken effect, so check before you repeat it"


async def run(target: Target, deferred: bool | None) -> None:
    if target == Target():
        target = Target(url=os.environ.get("TRILOGUE_URL") or None)
    http = httpx.AsyncClient(
        headers=_HEADERS,
        params={} if deferred is None else {"deferred": int(deferred)},
        timeout=httpx.Timeout(None, connect=5),  # The client sets the deadline, by cancelling.
        # On a connection that a restart had closed, a call that never left would be in doubt.
        limits=httpx.Limits(max_keepalive_connections=0),
        trust_env=False,
    )
    bridge = _Bridge(target, http)
    server: Server[Any] = Server(
        "trilogue",
        version=importlib.metadata.version("trilogue"),
        on_list_tools=bridge.list_tools,
        on_call_tool=bridge.call_tool,
    )
    async with http, stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


@attrs.frozen
class _Answer:
    result: dict[str, Any] | None = None
    error: dict[str, Any] | None = None


@attrs.frozen
class _Bridge:
    _target: Target
    _http: httpx.AsyncClient

    async def list_tools(self, _: object, __: object) -> types.ListToolsResult:
        try:
            listed = await self._ask("tools/list", {})
        except TrilogueError:
            # Clients list once, as they start. These tools tell what is wrong, until it is mended.
            likely = Caller("", "messenger" if "TRILOGUE_TOKEN" in os.environ else "admin")
            names = [name for name, operation in OPERATIONS.items() if operation.admits(likely)]
            listed = {"tools": [catalog.described(name) for name in names]}
        return types.ListToolsResult.model_validate(listed)

    async def call_tool(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await self._ask("tools/call", {"name": call.name, "arguments": call.arguments})
        except TrilogueError as error:
            result = results.failure(error.code, error.message)
        return types.CallToolResult.model_validate(result)

    async def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """One request, made once."""
        url, token = self._find()
        body = msgspec.json.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        headers = {"authorization": f"Bearer {token}"}
        if params.get("name") in LARGE_BODIES:  # The daemon sets its limit before it reads.
            headers["mcp-name"] = params["name"]
        try:
            response = await self._http.post(f"{url}/mcp", content=body, headers=headers)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise unreachable(url, "nothing was sent. Start it with `trilogue serve`") from None
        except httpx.RequestError:
            raise unreachable(url, f"its answer never came. {_IN_DOUBT}") from None
        if response.status_code == 401:  # The daemon's advice is about a header.
            problem = "The daemon refuses the token. Check TRILOGUE_TOKEN, which may be revoked."
            raise TrilogueError(Code.UNAUTHORIZED, problem)
        if response.is_server_error:
            raise unreachable(url, f"the answer was HTTP {response.status_code}. {_IN_DOUBT}")
        try:
            answer = msgspec.json.decode(response.content, type=_Answer)
        except msgspec.DecodeError:
            answer = _Answer()
        if answer.result is not None:
            return answer.result
        if answer.error and response.is_success:
            raise MCPError.from_error_data(types.ErrorData.model_validate(answer.error))
        raise refusal(url, response.status_code, response.content)

    def _find(self) -> tuple[str, str]:
        """Looked up for each request, since a restarted daemon may have another port."""
        try:
            address = remote.address(self._target)
        except OSError as error:
            raise TrilogueError(Code.INVALID, f"{error.filename}: {error.strerror}.") from None
        token = address.token
        if "TRILOGUE_TOKEN" in os.environ:  # Even an empty one never falls back to the admin's.
            token = Secrets(os.environ).read("TRILOGUE_TOKEN", "a token of that daemon").reveal()
        return address.url.rstrip("/").removesuffix("/mcp"), token
