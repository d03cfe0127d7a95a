"""The operations as MCP tools. Only `sdk` imports the SDK, and it is loaded at first use."""
