"""Requests about imported MCP servers, and the watchers that poll them."""

from ..operation import Calls


class ImportOperations(Calls):
    pass
