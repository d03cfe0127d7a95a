"""The OpenAPI document, derived from the table of operations."""

import functools
import importlib.metadata
import inspect
from typing import Any, get_args

import attrs

from trilogue.domain.access import EVERYONE
from trilogue.domain.endpoints import Mode
from trilogue.domain.operations import OPERATIONS, Operation
from trilogue.domain.schemas import Schema, request_schema

from . import records
from .schemas import written_schemas

_REF = "#/components/schemas/{name}"


@attrs.frozen
class _Endpoint:
    request: type
    reply: Any
    roles: frozenset[str]
    """Empty if it needs no token."""


@functools.cache
def document() -> Schema:
    endpoints = {
        **{name: _Endpoint(op.request, op.reply, _roles(op)) for name, op in OPERATIONS.items()},
        "ticket": _Endpoint(records.TicketCreate, records.Ticket, EVERYONE),
        "sign_in": _Endpoint(records.SignIn, records.SignedIn, frozenset()),
    }
    written = [records.Failure, records.Healthy, *(each.reply for each in endpoints.values())]
    (failure, healthy, *replies), schemas = written_schemas(written, _REF)
    schemas |= {each.request.__name__: request_schema(each.request) for each in endpoints.values()}
    paths = {
        f"/api/{name}": {"post": _operation(name, endpoint, reply)}
        for (name, endpoint), reply in zip(endpoints.items(), replies, strict=True)
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Trilogue",
            "version": importlib.metadata.version("trilogue"),
            "description": "Events come over a websocket at /events: see /events.schema.json.",
        },
        "servers": [{"url": "."}],  # Beside this document, under whatever prefix it is served.
        "security": [{"bearer": []}],
        "paths": paths | {"/healthz": {"get": _health(healthy)}} | _other_paths(),
        "components": {
            "schemas": schemas,
            "responses": {"Failure": _json("The call was refused, or failed.", failure)},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _roles(operation: Operation[..., Any]) -> frozenset[str]:
    return operation.roles | {"session"} if operation.right else operation.roles


def _operation(name: str, endpoint: _Endpoint, reply: Schema) -> Schema:
    roles = sorted(endpoint.roles)
    request = {"$ref": _REF.format(name=endpoint.request.__name__)}
    return {
        "operationId": name,
        "tags": [name.partition("_")[0]],
        "summary": inspect.getdoc(endpoint.request),
        **({"description": f"Roles: {', '.join(roles)}."} if roles else {"security": []}),
        "x-roles": roles,
        "requestBody": {"required": True, **_json("The arguments.", request)},
        "responses": {
            "200": _json("The answer.", reply),
            "default": {"$ref": "#/components/responses/Failure"},
        },
    }


def _health(healthy: Schema) -> Schema:
    return {
        "operationId": "healthz",
        "summary": "Tell whether work is progressing.",
        "security": [],
        "responses": {"200": _json("It is.", healthy), "503": _json("It is not.", healthy)},
    }


def _other_paths() -> Schema:
    failure = {"default": {"$ref": "#/components/responses/Failure"}}
    anything, text = {"type": "object"}, {"type": "string"}
    mcp = {
        "operationId": "mcp",
        "summary": "The operations as MCP tools, over stateless streamable HTTP.",
        "parameters": [_parameter("deferred", "query", {"enum": ["1", "0"]})],
        "requestBody": {"required": True, **_json("One JSON-RPC message.", anything)},
        "responses": {
            "200": _json("Its JSON-RPC answer.", anything),
            "202": {"description": "It was a notification."},
            **failure,
        },
    }
    events = (
        "Each `entry` event is a LogEntry, with its position as the id. The last event is `end`,"
        " whose `reason` is killed, unauthorized, stopping or failed."
    )
    stream = {
        "operationId": "session_stream",
        "summary": "Follow a session's log, if you may call agent_output on it.",
        "parameters": [
            _parameter("session", "path", text),
            _parameter("Last-Event-ID", "header", {"type": "integer", "minimum": 0}),
        ],
        "responses": {
            "200": {"description": events, "content": {"text/event-stream": {"schema": text}}},
            **failure,
        },
    }
    inbound = {
        "description": "An endpoint with a secret needs its dialect's signature, and no token.",
        "security": [{}, {"bearer": []}],
        "parameters": [
            _parameter("slug", "path", text),
            _parameter("mode", "query", {"enum": list(get_args(Mode))}),
        ],
        "responses": {
            "200": {"description": "What became of the push, or the answer to a challenge."},
            "default": _json("It was refused. Send it again after a 429 or a 5xx.", anything),
        },
    }
    push = {
        "operationId": "endpoint_push",
        "summary": "Take a platform's webhook. It is on disk before the answer.",
        "requestBody": {"required": True, **_json("In the endpoint's dialect.", anything)},
    }
    challenge = {"operationId": "endpoint_challenge", "summary": "Answer a platform's challenge."}
    return {
        "/mcp": {"post": mcp},
        "/sessions/{session}/stream": {"get": stream},
        "/inbound/{slug}": {"post": push | inbound, "get": challenge | inbound},
    }


def _parameter(name: str, place: str, schema: Schema) -> Schema:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
