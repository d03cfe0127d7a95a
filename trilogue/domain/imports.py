"""Imported MCP servers: how one is reached, what it answers, and who may call its tools."""

import hashlib
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

import attrs
import msgspec

Alias = Annotated[
    str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*\Z", max_length=32)
]
"""No dot, which ends it in a grant, and no double underscore, which does in a tool's name."""
Key = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*\Z", max_length=128)]
Word = Annotated[str, msgspec.Meta(pattern=r"^[^\x00\ud800-\udfff]*\Z", max_length=32_768)]

_LONGEST_TOOL_NAME = 64


@attrs.frozen(kw_only=True, slots=False)
class ServerSettings:
    command: tuple[Word, ...] = ()
    """The program and its arguments, for a server on stdio. No shell reads it."""
    cwd: Word | None = None
    """Where the program runs."""
    env: dict[Key, Word] = attrs.field(factory=dict)
    """Variables for the program."""
    inherit_env: tuple[Key, ...] = ()
    """Those of the daemon's variables that the program gets too, such as PATH. By default, none."""
    url: Word | None = None
    """For a server on streamable HTTP."""
    headers: dict[Key, Word] = attrs.field(factory=dict)
    """For each request to the url."""
    timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60
    """Seconds for one call."""
    pass_context: bool = False
    """Tell it, in each call's _meta, the session, the conversation and the verified sender."""

    def __attrs_post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either a command or a url")
        if self.url and (self.env or self.inherit_env or self.cwd):
            raise ValueError("A server with a url takes no env, inherit_env or cwd")
        if self.command and self.headers:
            raise ValueError("A server with a command takes no headers")


@attrs.frozen(kw_only=True)
class McpServer(ServerSettings):
    """Declares a server to import."""

    token_env: str | None = None
    """The variable that holds the bearer token for its `url`."""
    secrets_env: dict[Key, str] = attrs.field(factory=dict)
    """For each further header, or variable of its program, the variable that holds the value."""


@attrs.frozen(kw_only=True, slots=False)
class ServerAccess(ServerSettings):
    """All that it takes to reach a server. Any part may be secret, so the store never sees it."""

    token: Word | None = attrs.field(default=None, repr=False)
    """The bearer token for its url."""
    secrets: dict[Key, Word] = attrs.field(factory=dict, repr=False)
    """Further headers, or variables of its program, whose values must never be shown."""


@attrs.frozen(kw_only=True)
class ServerStatus:
    alias: str
    transport: Literal["stdio", "http"]
    target: str
    """Its program's name, or its host."""
    declared: bool
    state: Literal["starting", "running", "reconnecting"]
    reason: str | None
    tools: int


@attrs.frozen(kw_only=True)
class ImportedTool:
    alias: str
    name: str
    description: str
    inputSchema: dict[str, Any]

    @property
    def model_name(self) -> str:
        """Unique, and within what every model API takes."""
        name = f"{self.alias}__{self.name}"
        safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if safe == name and len(name) <= _LONGEST_TOOL_NAME:
            return name
        return f"{safe[: _LONGEST_TOOL_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@attrs.frozen(kw_only=True)
class ToolReply:
    """A tool's result, as MCP has it."""

    content: list[dict[str, Any]]
    structuredContent: Any = None
    isError: bool = False

    @property
    def text(self) -> str:
        """For a model that reads only text."""
        if not self.content and self.structuredContent is not None:
            return msgspec.json.encode(self.structuredContent).decode()
        return "\n".join(map(_text_of, self.content))


def _text_of(block: dict[str, Any]) -> str:
    inner = block.get("resource", block)
    return str(inner.get("text", inner.get("uri", f"({block['type']} content, not shown)")))


def server_of(grant: str) -> str:
    return grant.partition(".")[0]


def is_granted(grants: Collection[str], alias: str, tool: str) -> bool:
    return f"{alias}.*" in grants or f"{alias}.{tool}" in grants


def access_key(alias: str) -> str:
    """Where the credentials file keeps a server. No account's name starts like this."""
    return f"/mcp/{alias}"
