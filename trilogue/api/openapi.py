"""The OpenAPI document, derived from the table of operations."""

import functools
import importlib.metadata
import inspect
from typing import Any

import attrs

from trilogue.domain.access import EVERYONE
from trilogue.domain.operations import OPERATIONS, Operation
from trilogue.domain.schemas import Schema, request_schema

from . import records
from .paths import FAILURE, json_body, other_paths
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
        "paths": paths | other_paths(healthy),
        "components": {
            "schemas": schemas,
            "responses": {"Failure": json_body("The call was refused, or failed.", failure)},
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
        "requestBody": {"required": True, **json_body("The arguments.", request)},
        "responses": {
            "200": json_body("The answer.", reply),
            "default": FAILURE,
        },
    }
