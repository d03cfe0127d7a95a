"""JSON Schemas of requests, with the words that the source has for each field."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, get_type_hints

import attrs
import msgspec

from .docstrings import field_docs

Schema = dict[str, Any]

_FINE_PRINT = "minLength", "maxLength", "propertyNames"


def request_schema(request: type) -> Schema:
    """What `shapes.build` accepts, which for a field with a converter is wider than its type."""
    accepted = get_type_hints(request.__init__, include_extras=True)  # type: ignore[misc]
    fields = [(field.name, accepted[field.name], _default(field)) for field in _fields(request)]
    struct = msgspec.defstruct(
        request.__name__, fields, kw_only=True, forbid_unknown_fields=True, rename=_wire_key
    )
    definitions = msgspec.json.schema(struct)["$defs"]
    schema: Schema = _inlined(definitions[request.__name__], definitions)
    describe(schema, request)
    for field in _fields(request):
        if not field.repr:  # What is kept out of logs is never given back either.
            schema["properties"][_wire_key(field.name)]["writeOnly"] = True
    return schema


@functools.cache
def tool_schema(request: type) -> Schema:
    """The same for a model, which pays for every word: no operation id, and no fine print."""
    schema = {k: v for k, v in request_schema(request).items() if k not in ("title", "description")}
    schema["properties"].pop("operation_id", None)
    return _brief(schema)


def _brief(schema: Schema) -> Schema:
    """Leave out the lengths of texts, and a null that only says what leaving the key out does."""
    brief = {key: value for key, value in schema.items() if key not in _FINE_PRINT}
    if brief.get("default", ...) is None:
        del brief["default"]
        if choices := [each for each in brief.pop("anyOf", ()) if each != {"type": "null"}]:
            return _brief((choices[0] if len(choices) == 1 else {"anyOf": choices}) | brief)
    for key, value in brief.items():
        if key == "properties":
            brief[key] = {name: _brief(each) for name, each in value.items()}
        elif key == "anyOf":
            brief[key] = [_brief(each) for each in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            brief[key] = _brief(value)
    return brief


def _wire_key(field: str) -> str:
    return field.removesuffix("_")  # As in `from_`, which Python needs.


def _inlined(schema: Any, definitions: Mapping[str, Schema]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    referred = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
    return {k: _inlined(v, definitions) for k, v in (referred | schema).items() if k != "$ref"}


def _fields(record: type) -> Sequence["attrs.Attribute[Any]"]:
    return [field for field in attrs.fields(record) if field.init]


def _default(field: "attrs.Attribute[Any]") -> Any:
    if field.default is attrs.NOTHING:
        return msgspec.NODEFAULT
    return field.default.factory() if hasattr(field.default, "factory") else field.default  # type: ignore[union-attr]


def describe(schema: Schema, record: type) -> None:
    for name, text in field_docs(record).items():
        schema["properties"][_wire_key(name)]["description"] = text
