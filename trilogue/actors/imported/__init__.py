"""Imported MCP servers, and the tools of theirs that sessions are granted."""
