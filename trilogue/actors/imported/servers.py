"""The set of imported servers: those that the settings declare, and those that were added."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import msgspec
import trio

from trilogue.domain.errors import Code, TrilogueError, blaming, suggest
from trilogue.domain.imports import (
    Alias,
    McpServer,
    ServerAccess,
    ServerSettings,
    ToolReply,
    access_key,
    server_of,
)
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.domain.shapes import build
from trilogue.storage.credentials import Credentials
from trilogue.supervision import Backoff, RestartPolicy, Supervisor
from trilogue.transports.http import http_url
from trilogue.transports.imported import NotCalled, ToolServer
from trilogue.transports.protocol import Authorize

from .server_actor import Server

_RESTART = RestartPolicy(budget=None, backoff=Backoff(0.25, 30))


class Servers:
    _supervisor: Supervisor

    def __init__(self, declared: Mapping[str, McpServer], secrets: Secrets, world: World) -> None:
        self._secrets, self._world = secrets, world
        self._servers: dict[str, Server] = {}
        self._grants: dict[str, Iterable[str]] = {}
        for alias, server in declared.items():
            with blaming(f"MCP server {alias[:100]!r}"):
                self._add(_checked_alias(alias), self._access_to(server), declared=True)

    def restore(self, aliases: Iterable[str], credentials: Credentials) -> None:
        """Take in the servers that were added in earlier runs."""
        for alias in aliases:
            if alias not in self._servers and (filed := credentials.get(access_key(alias))):
                self._add(alias, msgspec.json.decode(filed["access"], type=ServerAccess))

    def check_grants(self, by_preset: Mapping[str, Iterable[str]]) -> None:
        self._grants = dict(by_preset)
        for preset, grants in by_preset.items():
            with blaming(f"preset {preset!r}"):
                for grant in grants:
                    if not grant.partition(".")[2]:
                        advice = f"Write the import {grant[:100]!r} as 'server.tool' or 'server.*'."
                        raise TrilogueError(Code.INVALID, advice)
                    self.check_known(server_of(grant))

    def presets_using(self, alias: str) -> list[str]:
        return [name for name, grants in self._grants.items() if alias in map(server_of, grants)]

    def start(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        for alias, server in self._servers.items():
            supervisor.start(f"server:{alias}", server.run, _RESTART)

    def get(self, alias: str) -> Server | None:
        return self._servers.get(alias)

    def all(self) -> list[Server]:
        return [server for _, server in sorted(self._servers.items())]

    def check_known(self, alias: str) -> Server:
        if server := self._servers.get(alias):
            return server
        problem = f"There is no imported server {alias[:100]!r}. {suggest(alias, self._servers)}"
        raise TrilogueError(Code.SERVER_NOT_FOUND, problem)

    def link(self, alias: str) -> ToolServer:
        """Reaches whichever server has the alias at the time of each call."""
        return functools.partial(self._call, alias)

    async def replace(self, alias: str, access: ServerAccess | None) -> None:
        """Stop the server of that alias, if there is one, and then start any successor."""
        with trio.CancelScope(shield=True):
            await self._supervisor.stop(f"server:{alias}")
        self._servers.pop(alias, None)
        if access:
            self._supervisor.start(f"server:{alias}", self._add(alias, access).run, _RESTART)

    async def _call(
        self,
        alias: str,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        authorize: Authorize | None = None,
    ) -> ToolReply:
        if server := self._servers.get(alias):
            return await server.call(tool, arguments, authorize=authorize)
        raise NotCalled(f"No MCP server is imported as {alias!r}", lasting=True)

    def _add(self, alias: str, access: ServerAccess, declared: bool = False) -> Server:
        for value in filter(None, (access.token, *access.secrets.values())):
            self._secrets.adopt(value)
        server = self._servers[alias] = Server(alias, access, declared, self._secrets, self._world)
        return server

    def _access_to(self, server: McpServer) -> ServerAccess:
        server, read = build(McpServer, attrs.asdict(server)), self._secrets.read
        return access_of(
            server,
            read(server.token_env, "the server's token").reveal() if server.token_env else None,
            {key: read(name, f"its {key}").reveal() for key, name in server.secrets_env.items()},
        )


def access_of(settings: ServerSettings, token: str | None, secrets: dict[str, str]) -> ServerAccess:
    """Raises unless it could work. No error quotes a value."""
    if settings.url:
        try:
            http_url(settings.url.partition("?")[0])
        except ValueError as error:
            raise TrilogueError(Code.INVALID, f"Bad value for 'url'. {error}.") from None
        for value in (token or "", *secrets.values(), *settings.headers.values()):
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise TrilogueError(Code.INVALID, "A header has characters that none may have.")
    elif token:
        raise TrilogueError(Code.INVALID, "A token is for a url. Give a program secrets instead.")
    given = {name: getattr(settings, name) for name in attrs.fields_dict(ServerSettings)}
    return ServerAccess(**given, token=token, secrets=secrets)


def _checked_alias(alias: str) -> str:
    try:
        return str(msgspec.convert(alias, Alias))
    except msgspec.ValidationError:
        advice = "Name it with up to 32 letters, digits and single - or _, starting with a letter."
        raise TrilogueError(Code.INVALID, advice) from None
