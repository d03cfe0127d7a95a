"""JSON Schemas of the wire types, with the words that the source has for each field."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, get_args, get_origin, get_type_hints

import attrs
import msgspec

from trilogue.domain.docstrings import field_docs
from trilogue.domain.events import FRAMES

Schema = dict[str, Any]


@functools.cache
def events_schema() -> Schema:
    frames, definitions = written_schemas(list(FRAMES.values()), "#/$defs/{name}")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A frame of Trilogue's /events",
        "oneOf": frames,
        "$defs": definitions,
    }


def written_schemas(types: Sequence[Any], ref: str) -> tuple[Sequence[Schema], dict[str, Schema]]:
    """The schema of each type as we write it, and the definitions that they refer to."""
    schemas, definitions = msgspec.json.schema_components(types, ref_template=ref)
    records = _records_in(types, {})
    for name, definition in definitions.items():
        if record := records.get(name.partition("_")[0]):  # As in "Listing_Customer_".
            definition["required"] = list(definition["properties"])  # Defaults are written too.
            _describe(definition, record)
    return schemas, definitions


def request_schema(request: type) -> Schema:
    """What `shapes.build` accepts, which for a field with a converter is wider than its type."""
    accepted = get_type_hints(request.__init__, include_extras=True)  # type: ignore[misc]
    fields = [(field.name, accepted[field.name], _default(field)) for field in _fields(request)]
    struct = msgspec.defstruct(request.__name__, fields, kw_only=True, forbid_unknown_fields=True)
    schema: Schema = msgspec.json.schema(struct)["$defs"][request.__name__]
    _describe(schema, request)
    for field in _fields(request):
        if not field.repr:  # What is kept out of logs is never given back either.
            schema["properties"][field.name]["writeOnly"] = True
    return schema


def _fields(record: type) -> Sequence["attrs.Attribute[Any]"]:
    return [field for field in attrs.fields(record) if field.init]


def _default(field: "attrs.Attribute[Any]") -> Any:
    if field.default is attrs.NOTHING:
        return msgspec.NODEFAULT
    return field.default.factory() if hasattr(field.default, "factory") else field.default  # type: ignore[union-attr]


def _records_in(types: Iterable[Any], found: dict[str, type]) -> dict[str, type]:
    for each in types:
        record = get_origin(each) or each
        if isinstance(record, type) and attrs.has(record) and record.__name__ not in found:
            found[record.__name__] = record
            _records_in(get_type_hints(record).values(), found)
        _records_in(get_args(each), found)
    return found


def _describe(schema: Schema, record: type) -> None:
    for name, text in field_docs(record).items():
        schema["properties"][name]["description"] = text
