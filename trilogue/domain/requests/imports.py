"""Requests about imported MCP servers, and the watchers that poll them."""

from typing import Annotated, Any, Literal

import attrs
import msgspec

from ..access import INSPECTORS
from ..calls import Calls, Operation
from ..endpoints import Mode
from ..imports import Alias, ImportedTool, ServerAccess, ServerStatus, ToolReply
from ..routes import MOST_IDS, Name
from ..spawn_choices import Folder
from ..views import Deleted, Listing
from ..watchers import Watcher, WatcherStopped
from .common import Change, Text

Contacts = Annotated[tuple[Name, ...], msgspec.Meta(min_length=1, max_length=MOST_IDS)]


@attrs.frozen(kw_only=True)
class McpImport(ServerAccess, Change):
    """Add or replace an outside MCP server, given by its command or its url."""

    alias: Alias


@attrs.frozen(kw_only=True)
class McpImportedList:
    """List the imported MCP servers, and how each stands."""


@attrs.frozen(kw_only=True)
class McpImportedRemove(Change):
    """Stop an imported MCP server, and forget it and its secrets."""

    alias: Name


@attrs.frozen(kw_only=True)
class McpImportedToolList:
    """List the tools of imported MCP servers that you may call."""

    alias: Name | None = None


@attrs.frozen(kw_only=True)
class McpImportedCall:
    """Call a tool of an imported MCP server, once."""

    alias: Name
    toolName: Name
    args: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class ChildServer:
    name: Name
    transport: Literal["stdio", "http", "sse"] | None = None
    """Not used: the import says how the server is reached."""
    ref: Name | None = None
    """The imported server's alias, if that is not its name."""


@attrs.frozen(kw_only=True)
class InboundWatcherStart(Change):
    """Poll an imported server's poll_inbound, and start a session for each contact who writes."""

    alias: Name
    source: Name
    adapter: Name
    """A harness, or else a preset."""
    promptTemplate: Text
    """With {{source}}, {{contact_ref}}, {{messages_json}} and {{count}}."""
    pollIntervalMs: Annotated[int, msgspec.Meta(ge=1000, le=60_000)] = 5000
    cwd: Folder | None = None
    label: Name | None = None
    mode: Mode = "spawn"
    mcpServersForChild: tuple[ChildServer, ...] = ()
    """Imported servers, all of whose tools its sessions may call."""
    allow_from: Contacts | None = None
    """The contacts who reach an agent. A harness needs it."""


@attrs.frozen(kw_only=True)
class InboundWatcherStop(Change):
    """Stop a watcher. The next one on its source goes on from its cursor."""

    watcherId: Name


@attrs.frozen(kw_only=True)
class InboundWatcherList:
    """List the watchers, stopped ones included."""


class ImportOperations(Calls):
    mcp_import = Operation(McpImport, ServerStatus)
    mcp_imported_list = Operation(McpImportedList, Listing[ServerStatus], INSPECTORS)
    mcp_imported_remove = Operation(McpImportedRemove, Deleted)
    mcp_imported_tool_list = Operation(
        McpImportedToolList, Listing[ImportedTool], sessions="imports"
    )
    mcp_imported_call = Operation(McpImportedCall, ToolReply, sessions="imports")
    inbound_watcher_start = Operation(InboundWatcherStart, Watcher)
    inbound_watcher_stop = Operation(InboundWatcherStop, WatcherStopped)
    inbound_watcher_list = Operation(InboundWatcherList, Listing[Watcher], INSPECTORS)
