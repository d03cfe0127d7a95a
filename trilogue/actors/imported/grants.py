"""The tools of imported servers, as a session gets and calls them."""

import functools
from collections.abc import Mapping
from typing import Any

import msgspec
import structlog

from trilogue.agents.model import ToolSpec
from trilogue.agents.tools import Tool, ToolContext, ToolError, parse_object
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.imports import ImportedTool, ToolReply, is_granted, server_of
from trilogue.storage import chat_ids, scopes, sessions, setups, watchers
from trilogue.storage.store import Store
from trilogue.storage.transaction import Reader
from trilogue.storage.writes.transmitter import watching
from trilogue.transports.imported import NotCalled, Unanswered

from ..holds import Holds
from .server_actor import Server
from .servers import Servers

_log = structlog.get_logger("trilogue")

_MOST_KEPT = 256


class GrantedTools:
    def __init__(self, store: Store, servers: Servers, holds: Holds) -> None:
        self._store, self._servers, self._holds = store, servers, holds
        self._kept: dict[tuple[int, frozenset[str]], tuple[object, tuple[Tool, ...]]] = {}

    async def after(self, own: tuple[Tool, ...], grants: frozenset[str]) -> tuple[Tool, ...]:
        """`own` and the granted tools: the same tuple for as long as no server's list changes."""
        aliases = sorted(set(map(server_of, grants)))
        servers = [server for alias in aliases if (server := self._servers.get(alias))]
        for server in servers:
            await server.wait_for_contact()
        key, source = (id(own), grants), (own, [server.tools for server in servers])
        if key not in self._kept or self._kept[key][0] != source:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            for server in servers:
                _warn_of_missing(server, grants)
            offered = (tool for server in servers for tool in server.tools)
            granted = (self._tool(t) for t in offered if is_granted(grants, t.alias, t.name))
            self._kept[key] = source, (*own, *granted)
        return self._kept[key][1]

    def _tool(self, tool: ImportedTool) -> Tool:
        # Some model APIs refuse an object's schema that has no properties.
        schema = {"type": "object", "properties": {}} | tool.inputSchema
        spec = ToolSpec(tool.model_name, tool.description, schema)
        return Tool(spec, functools.partial(self._run, tool))

    async def _run(self, tool: ImportedTool, arguments: str, context: ToolContext) -> str:
        try:
            server = self._servers.check_known(tool.alias)
            reply = await self.call(server, tool.name, parse_object(arguments), context)
        except TrilogueError as error:
            raise ToolError(error.message) from None
        if reply.isError:
            raise ToolError(reply.text)
        return reply.text

    async def call(
        self, server: Server, tool: str, arguments: Mapping[str, Any], context: ToolContext | None
    ) -> ToolReply:
        """The context travels beside the arguments, where nothing that a model writes can reach."""
        meta = None
        if context and server.access.pass_context:
            meta = {"trilogue/context": msgspec.to_builtins(context)}
        authorize = functools.partial(self._authorize, context.session) if context else None
        try:
            return await server.call(tool, arguments, meta=meta, authorize=authorize)
        except NotCalled as error:
            raise TrilogueError(Code.UNREACHABLE, f"{error}. The tool did not run.") from None
        except Unanswered as error:
            raise TrilogueError(Code.UNREACHABLE, f"{error}. The tool may have run.") from None

    async def _authorize(self, session: str) -> None:
        """Asked at the wire, since a pause may come while the call waits for its server."""
        if self._store.read(watchers.answered_chat, session):
            await self._store.write(watching.check_unpaused, session)
        if self._store.read(_is_stopped, session, self._holds):
            problem = "A person has paused this session. The tool did not run."
            raise TrilogueError(Code.FORBIDDEN, problem)


def _is_stopped(db: Reader, session: str, holds: Holds) -> bool:
    generation = sessions.generation(db, session)
    assert generation, "Only a session that exists can call"
    scope = scopes.read(db, generation.scope)
    setup = None if holds.is_empty else setups.load(db, scope.account)
    if setup and chat_ids.held_as(db, setup, scope, holds):
        return True
    account = setups.record_of(db, scope.account)
    account_is_paused = bool(account and account.paused)
    turn = next((t for t in sessions.open_turns(db, scope.id) if t.session == session), None)
    if turn is None:
        return bool(scope.paused) or account_is_paused
    # The operator's private work goes on through a pause, but not through an interrupt or a kill.
    return (account_is_paused or turn.epoch != scope.epoch) and (
        scope.account == SESSIONS or not sessions.progress(db, turn).private
    )


def _warn_of_missing(server: Server, grants: frozenset[str]) -> None:
    names = [tool.name for tool in server.tools]
    for alias, _, name in (grant.partition(".") for grant in sorted(grants)):
        if names and alias == server.alias and name not in (*names, "*"):
            hint = suggest(name, names)
            _log.warning("a granted tool is missing", server=alias, tool=name, hint=hint)
