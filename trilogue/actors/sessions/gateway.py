"""A session's way back into the runtime: its token, its rights, and the operations as its tools."""

import functools
import hmac
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast

import msgspec

from trilogue.agents.model import ToolSpec
from trilogue.agents.roster import Roster
from trilogue.agents.tools import Tool, ToolContext, ToolError, parse_object
from trilogue.domain.access import Caller, Right
from trilogue.domain.errors import Code, StoreUnavailable, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.requests.common import Change
from trilogue.domain.schemas import tool_schema
from trilogue.domain.simulations import chat_of
from trilogue.domain.spawning import SessionSettings, Spawn
from trilogue.storage import free_sessions, scopes, sessions, setups, simulations
from trilogue.storage.store import Store

from ..imported.grants import GrantedTools

Dispatch = Callable[[str, Mapping[str, Any], Caller], Awaitable[Any]]


class Gateway:
    dispatch: Dispatch
    """Runs an operation. It is set once the runtime is there."""

    def __init__(
        self,
        store: Store,
        roster: Roster,
        granted: GrantedTools,
        key: bytes,
        url: str | None,
        settings: SessionSettings,
    ) -> None:
        self.url = url
        """Of `/mcp`, as a child process reaches it."""
        self.deferred_tools = settings.deferred_tools
        self.lent: dict[str, Mapping[str, Tool]] = {}
        """By session: further tools that a harness, for as long as it runs, reaches over MCP."""
        self._store, self._roster, self._key = store, roster, key
        self.granted = granted
        self._tools: dict[frozenset[Right], tuple[Tool, ...]] = {}

    def token(self, session: str) -> str:
        return f"{session}.{hmac.digest(self._key, f'token:{session}'.encode(), 'sha256').hex()}"

    def holder_of(self, token: str) -> Caller | None:
        session = token.partition(".")[0]
        is_genuine = token.isascii() and hmac.compare_digest(token, self.token(session))
        return self.caller(session) if is_genuine else None

    def caller(self, session: str) -> Caller | None:
        """A session as it may act now. One that is killed or replaced may not."""
        rights: set[Right] = {"imports"} if self.grants(session) else set()
        if free := self._store.read(free_sessions.get, session):
            if free.ended_at is not None:
                return None
            rights |= {"work", "delegate"}
            rights = self._store.read(simulations.rights_of, free, rights)
            if not free.spawn.delegates:
                rights -= {"delegate", "simulate"}  # A simulation starts a session too.
        else:
            generation = self._store.read(sessions.generation, session)
            if not generation or self._store.read(scopes.read, generation.scope).session != session:
                return None
        return Caller(session, "session", session=session, rights=frozenset(rights))

    def spawn_of(self, session: str) -> Spawn | None:
        """What a free session was started with. A conversation's session has no such thing."""
        free = self._store.read(free_sessions.get, session)
        return free.spawn if free else None

    def grants(self, session: str) -> frozenset[str]:
        """The imported tools that it may call: each "server.tool", or "server.*"."""
        if free := self._store.read(free_sessions.get, session):
            preset, servers = free.spawn.preset, free.spawn.servers
        elif generation := self._store.read(sessions.generation, session):
            preset, servers = generation.preset or self._roster.default_preset, ()
        else:
            return frozenset()
        whole = [f"{alias}.*" for alias in servers]
        return frozenset((*whole, *self._roster.options_of(preset).imports))

    def context(self, session: str) -> ToolContext:
        """What can be vouched for in a call that comes by a session's token."""
        generation = self._store.read(sessions.generation, session)
        assert generation, "A token is given only to a session that exists"
        scope = self._store.read(scopes.read, generation.scope)
        chat = chat_of(scope, self._store.read(setups.get, scope.account).account)
        turns = (t for t in self._store.read(sessions.open_turns, scope.id) if t.session == session)
        sender = next((self._store.read(sessions.progress, turn).sender for turn in turns), None)
        return ToolContext(chat, sender, "", session)

    async def tools(self, session: str) -> tuple[Tool, ...]:
        """What it may call now. Sessions with the same rights and grants get the same tuple."""
        if (caller := self.caller(session)) is None:
            return ()
        if "imports" in caller.rights:
            return await self.granted.after(self._operations(caller), self.grants(session))
        return self._operations(caller)

    def _operations(self, caller: Caller) -> tuple[Tool, ...]:
        """But for those that reach imported tools, which an agent here is given directly."""
        if caller.rights not in self._tools:
            self._tools[caller.rights] = tuple(
                Tool(
                    ToolSpec(
                        name, operation.__doc__ or "", tool_schema(cast(type, operation.request))
                    ),
                    functools.partial(self._run, name),
                )
                for name, operation in OPERATIONS.items()
                if operation.admits(caller) and operation.right != "imports"
            )
        return self._tools[caller.rights]

    async def call(self, session: str, name: str, arguments: Mapping[str, Any]) -> Any:
        if (caller := self.caller(session)) is None:
            raise TrilogueError(Code.FORBIDDEN, "This session has ended.")
        return await self.dispatch(name, arguments, caller)

    async def _run(self, name: str, arguments: str, context: ToolContext) -> str:
        given = parse_object(arguments)
        if context.call_id and issubclass(OPERATIONS[name].request, Change):
            given["operation_id"] = given.get("operation_id") or context.call_id
        try:
            result = await self.call(context.session, name, given)
        except StoreUnavailable as error:
            raise ToolError(f"{error.message} The call may have taken effect.") from None
        except TrilogueError as error:
            raise ToolError(f"{error.code}: {error.message}") from None
        return msgspec.json.encode(result).decode()
