"""How a tool is described, which ones a list leaves out, and how to find those again."""

import functools
import inspect
from collections.abc import Collection, Sequence
from typing import Annotated, Any, cast

import attrs
import msgspec

from trilogue.domain.operations import OPERATIONS
from trilogue.domain.schemas import Schema, tool_schema
from trilogue.domain.spawning import Spawn

SEARCH = "tool_search"
ALWAYS_ON = frozenset(
    {
        "agent_start",
        "agent_prompt",
        "agent_output",
        "agent_kill",
        "session_list",
        "permissions_list",
        "permissions_respond",
        "message_parent",
        "message_send",
        "inbox_list",
        "inbox_wait",
        "runtime_status",
    }
)

# Operations are named `noun_verb`. A verb that is in neither set promises nothing.
_READS = frozenset({"list", "get", "export", "output", "log", "query", "status"})
_DESTROYS = frozenset({"delete", "kill", "revoke", "reject", "remove", "stop", "cancel"})


@attrs.frozen(kw_only=True)
class ToolSearch:
    """Find the tools that this list leaves out, with their schemas. Call them like any other."""

    query: Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]
    """Keywords, or `select:a,b` for exact names."""
    maxResults: Annotated[int, msgspec.Meta(ge=1, le=20)] = 5  # noqa: N815


def description(name: str, text: str, schema: Any) -> Schema:
    return {"name": name, "description": text, "inputSchema": schema}


@functools.cache
def described(name: str) -> Schema:
    """An operation, or the search, as `tools/list` gives it."""
    request = ToolSearch if name == SEARCH else cast(type, OPERATIONS[name].request)
    tool = description(name, inspect.getdoc(request) or "", tool_schema(request))
    verb = name.rpartition("_")[2]
    if verb in _READS or name == SEARCH:
        tool["annotations"] = {"readOnlyHint": True}
    elif verb in _DESTROYS:
        tool["annotations"] = {"destructiveHint": True}
    return tool


def always_on(
    spawn: Spawn | None, mount: bool | None, configured: bool | Collection[str]
) -> Collection[str] | None:
    """The tools that stay in the list, or `None` if nothing is deferred."""
    own, by_role = (spawn.deferred, spawn.deferred_by_role) if spawn else (None, None)
    choices = own, mount, by_role, configured is not False
    if not next(choice for choice in choices if choice is not None):
        return None
    return ALWAYS_ON if isinstance(configured, bool) else configured


def search(hidden: Sequence[Schema], request: ToolSearch) -> Schema:
    query = request.query.strip()
    if query.startswith("select:"):
        names = dict.fromkeys(name.strip() for name in query.removeprefix("select:").split(","))
        found = [tool for name in names for tool in hidden if tool["name"] == name]
    else:
        score = functools.partial(_score, query.lower().split())
        found = sorted(filter(score, hidden), key=score, reverse=True)[: request.maxResults]
    if not found:
        note = f"None of the {len(hidden)} deferred tools matches. Listed tools are not searched."
        return {"tools": [], "note": note}
    return {"tools": [description(t["name"], t["description"], t["inputSchema"]) for t in found]}


def _score(words: Sequence[str], tool: Schema) -> int:
    name, text = tool["name"].lower(), tool["description"].lower()
    return sum(100 if word in name else word in text for word in words)
