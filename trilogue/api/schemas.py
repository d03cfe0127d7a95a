"""JSON Schemas of the wire types, with the words that the source has for each field."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, get_args, get_origin, get_type_hints

import attrs
import msgspec

from trilogue.domain.events import FRAMES
from trilogue.domain.schemas import Schema, describe
from trilogue.domain.sparse import Sparse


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
            definition["required"] = _always_written(record)
            describe(definition, record)
    return schemas, definitions


def _always_written(record: type) -> list[str]:
    """Defaults are written too, but for the nulls of a sparse reply."""
    is_sparse = issubclass(record, Sparse)
    return [each.name for each in attrs.fields(record) if not (is_sparse and each.default is None)]


def _records_in(types: Iterable[Any], found: dict[str, type]) -> dict[str, type]:
    for each in types:
        record = get_origin(each) or each
        if isinstance(record, type) and attrs.has(record) and record.__name__ not in found:
            found[record.__name__] = record
            _records_in(get_type_hints(record).values(), found)
        _records_in(get_args(each), found)
    return found
