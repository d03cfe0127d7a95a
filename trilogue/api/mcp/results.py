"""The result of a tool call, as MCP writes it."""

from typing import Any

import msgspec

from trilogue.domain.sparse import on_the_wire

Result = dict[str, Any]


def result(text: str) -> Result:
    """A JSON object is structured content too, and an error if its `ok` is false."""
    plain = {"resultType": "complete", "content": [{"type": "text", "text": text}]}
    try:
        structured = msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        return plain | {"isError": False}
    return plain | {"structuredContent": structured, "isError": structured.get("ok") is False}


def reply(value: object) -> Result:
    return result(msgspec.json.encode(on_the_wire(value)).decode())


def failure(code: str, message: str) -> Result:
    return reply({"ok": False, "error": code, "message": message})
