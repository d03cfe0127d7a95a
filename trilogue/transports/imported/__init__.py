"""Outside MCP servers. `client` loads the SDK, so import it only when there is a server."""

from .protocol import NotCalled, ToolServer, Unanswered

__all__ = ["NotCalled", "ToolServer", "Unanswered"]
