"""OpenAPI's description of the paths that are not operations."""

from typing import get_args

from trilogue.domain.endpoints import Mode
from trilogue.domain.schemas import Schema

FAILURE = {"$ref": "#/components/responses/Failure"}

_OBJECT: Schema = {"type": "object"}
_TEXT = {"type": "string"}
_MODE = {"enum": list(get_args(Mode))}


def other_paths(healthy: Schema) -> Schema:
    return {
        "/healthz": {"get": _health(healthy)},
        "/mcp": {"post": _mcp()},
        "/sessions/{session}/stream": {"get": _stream()},
        "/sessions/{session}/messages": {"post": _message()},
        "/inbound": {"post": _push()},
        "/inbound/{slug}": _endpoint(),
    }


def json_body(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _health(healthy: Schema) -> Schema:
    return {
        "operationId": "healthz",
        "summary": "Tell whether work is progressing.",
        "security": [],
        "responses": {"200": json_body("It is.", healthy), "503": json_body("It is not.", healthy)},
    }


def _mcp() -> Schema:
    return {
        "operationId": "mcp",
        "summary": "The operations as MCP tools, over stateless streamable HTTP.",
        "parameters": [_parameter("deferred", "query", {"enum": ["1", "0"]})],
        "requestBody": {"required": True, **json_body("One JSON-RPC message.", _OBJECT)},
        "responses": {
            "200": json_body("Its JSON-RPC answer.", _OBJECT),
            "202": {"description": "It was a notification."},
            "default": FAILURE,
        },
    }


def _message() -> Schema:
    return {
        "operationId": "session_message",
        "summary": "Call message_send, with the session as `to`.",
        "parameters": [_parameter("session", "path", _TEXT)],
        "requestBody": {"required": True, **json_body("Its other arguments.", _OBJECT)},
        "responses": {"200": json_body("Its answer.", _OBJECT), "default": FAILURE},
    }


def _stream() -> Schema:
    events = (
        "Each `entry` event is a LogEntry, with its position as the id. The last event is `end`,"
        " whose `reason` is killed, unauthorized, stopping or failed."
    )
    return {
        "operationId": "session_stream",
        "summary": "Follow a session's log, if you may call agent_output on it.",
        "parameters": [
            _parameter("session", "path", _TEXT),
            _parameter("Last-Event-ID", "header", {"type": "integer", "minimum": 0}),
        ],
        "responses": {
            "200": {"description": events, "content": {"text/event-stream": {"schema": _TEXT}}},
            "default": FAILURE,
        },
    }


def _push() -> Schema:
    required = ["alias", "source", "contact_ref", "text"]
    optional = {"message_id": _TEXT, "mode": _MODE, "messages": {"type": "array"}}
    fields = {"properties": dict.fromkeys(required, _TEXT) | optional, "required": required}
    return {
        "operationId": "inbound_push",
        "summary": "Take a contact's message. Only with a message_id is a repeat recognized.",
        "requestBody": {"required": True, **json_body("The message.", _OBJECT | fields)},
        "responses": _routed(),
    }


def _endpoint() -> Schema:
    both = {
        "description": "An endpoint with a secret needs its dialect's signature, and no token.",
        "security": [{}, {"bearer": []}],
        "parameters": [_parameter("slug", "path", _TEXT), _parameter("mode", "query", _MODE)],
    }
    push = {
        "operationId": "endpoint_push",
        "summary": "Take a platform's webhook. It is on disk before the answer.",
        "requestBody": {"required": True, **json_body("In the endpoint's dialect.", _OBJECT)},
        "responses": _routed(),
    }
    challenge = {
        "operationId": "endpoint_challenge",
        "summary": "Answer a platform's challenge.",
        "responses": {"200": {"description": "The challenge, echoed."}},
    }
    return {"post": push | both, "get": challenge | both}


def _routed() -> Schema:
    return {
        "200": json_body("The `action` taken, with any `sessionId`.", _OBJECT),
        "default": json_body("It was refused. Send it again after a 429 or a 5xx.", _OBJECT),
    }


def _parameter(name: str, place: str, schema: Schema) -> Schema:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}
