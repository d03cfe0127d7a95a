"""Operations on imported MCP servers."""

from typing import Any

import msgspec

from trilogue.domain.errors import Code, TrilogueError, declared, suggest
from trilogue.domain.imports import (
    ImportedTool,
    ServerStatus,
    ToolReply,
    access_key,
    is_granted,
    server_of,
)
from trilogue.domain.requests import imports as requests
from trilogue.domain.views import Deleted, Listing
from trilogue.storage import imports, setups, watchers
from trilogue.storage.transaction import Tx
from trilogue.storage.writes.transmitter import watching

from ..imported.server_actor import Server
from ..imported.servers import access_of
from .call import Call


async def mcp_import(call: Call, request: requests.McpImport) -> Any:
    servers, alias = call.services.servers, request.alias
    _check_changeable(call, alias)
    access = access_of(request, request.token, request.secrets)
    status = Server(alias, access, False, call.services.secrets, call.services.world).status()

    def add(tx: Tx) -> ServerStatus:
        imports.add_server(tx, alias)
        return status

    async with call.accounts.changing:  # So that the file and the row change together.
        if call.is_repeat(request.operation_id):
            await call.change(request.operation_id, add)
        else:
            filed = {"access": msgspec.json.encode(access).decode()}
            async with call.keyring.filing(access_key(alias), filed):
                await call.change(request.operation_id, add)
            await servers.replace(alias, access)
    if server := servers.get(alias):
        await server.wait_for_contact()
    return server.status() if server else status


async def mcp_imported_list(call: Call, request: requests.McpImportedList) -> Listing[ServerStatus]:
    call.caller.check_account(None)
    return Listing([server.status() for server in call.services.servers.all()])


async def mcp_imported_remove(call: Call, request: requests.McpImportedRemove) -> Any:
    servers, alias = call.services.servers, request.alias
    _check_changeable(call, alias)

    def remove(tx: Tx) -> Deleted:
        if presets := servers.presets_using(alias):  # The next start would fail.
            raise TrilogueError(Code.CONFLICT, f"The preset {presets[0]!r} imports its tools.")
        if polling := watchers.running(tx, alias):
            raise TrilogueError(Code.CONFLICT, f"{polling[0].id} polls it: stop that first.")
        return Deleted(imports.delete_server(tx, alias))

    async with call.accounts.changing:
        result = await call.change(request.operation_id, remove)
        if alias not in call.services.store.read(imports.aliases):
            await servers.replace(alias, None)
            await call.keyring.file(access_key(alias), None)
    return result


async def mcp_imported_tool_list(
    call: Call, request: requests.McpImportedToolList
) -> Listing[ImportedTool]:
    grants, servers = _grants(call), call.services.servers.all()
    if request.alias:
        servers = [_reach(call, request.alias)]
    tools: list[ImportedTool] = []
    for server in servers:
        if server.alias in map(server_of, grants):
            await server.wait_for_contact()
            tools += (t for t in server.tools if is_granted(grants, server.alias, t.name))
    return Listing(tools)


async def mcp_imported_call(call: Call, request: requests.McpImportedCall) -> ToolReply:
    server, tool, session = _reach(call, request.alias), request.toolName, call.caller.session
    grants = _grants(call)
    if not is_granted(grants, server.alias, tool):
        hint = suggest(f"{server.alias}.{tool}", grants)
        raise TrilogueError(Code.FORBIDDEN, f"This session is not granted {tool!r}. {hint}")
    context = call.services.gateway.context(session) if session else None
    return await call.services.gateway.granted.call(server, tool, request.args, context)


async def ensure_account(call: Call, alias: str) -> None:
    """Let an imported server stand as the agentpush account of its name, if there is none."""
    store = call.services.store
    is_wanted = call.services.servers.get(alias) and store.read(setups.load, alias) is None
    if is_wanted and _may_write_through(call, alias):
        async with call.accounts.changing:
            await store.write(watching.open_account, alias)
            call.accounts.start(alias)
        await call.accounts.wait_for(alias)


def _may_write_through(call: Call, alias: str) -> bool:
    """An account that is yet to be made has no owners, so only a preset's contacts count."""
    if call.caller.session is None:
        return call.caller.role == "admin"
    preset = call.free_session(call.caller.session).spawn.preset
    contacts = call.services.roster.options_of(preset).contacts
    return any(contact.startswith(f"{alias}:") for contact in contacts)


def _check_changeable(call: Call, alias: str) -> None:
    call.caller.check_account(None)
    if (server := call.services.servers.get(alias)) and server.declared:
        raise declared("server", call.declared_in)


def _grants(call: Call) -> frozenset[str]:
    call.caller.check_account(None)
    if session := call.caller.session:
        return call.services.gateway.grants(session)
    return frozenset(f"{server.alias}.*" for server in call.services.servers.all())


def _reach(call: Call, alias: str) -> Server:
    """A session learns nothing of the servers that it is not granted."""
    granted = set(map(server_of, _grants(call)))
    if call.caller.session and alias not in granted:
        problem = f"This session is granted nothing of {alias!r}. {suggest(alias, granted)}"
        raise TrilogueError(Code.FORBIDDEN, problem)
    return call.services.servers.check_known(alias)
