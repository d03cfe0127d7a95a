"""A tool's parameters: the schema that a model is shown, and the check of what it writes."""

import re
from collections.abc import Sequence
from inspect import Parameter
from typing import Any

import msgspec

from trilogue.domain.errors import suggest

from ..model import ToolSpec
from . import ToolError

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Parameters:
    """Raises `TypeError` for an annotation that JSON cannot express."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        fields = [(p.name, p.annotation, _default(p.default)) for p in parameters]
        self._record = msgspec.defstruct(
            "_Arguments", fields, kw_only=True, forbid_unknown_fields=True
        )
        self._decoder = msgspec.json.Decoder(self._record, strict=False)
        _, definitions = msgspec.json.schema_components([self._record])
        whole = definitions.pop("_Arguments")
        self._properties = {name: _compact(part) for name, part in whole["properties"].items()}
        self._required = whole.get("required", [])
        self._definitions = definitions

    def spec(self, name: str, description: str) -> ToolSpec:
        if not _TOOL_NAME.fullmatch(name):
            raise TypeError("its name must be 1 to 64 ASCII letters, digits, '_' or '-'")
        schema = {"type": "object", "properties": self._properties}
        optional = {"required": self._required, "$defs": self._definitions}
        return ToolSpec(name, description, schema | {k: v for k, v in optional.items() if v})

    def parse(self, text: str) -> dict[str, Any]:
        """Keyword arguments, defaults included, or a `ToolError` that says what to fix."""
        try:
            arguments = self._decoder.decode(text)
        except (ValueError, RecursionError):
            arguments = self._parse_leniently(text)
        return msgspec.structs.asdict(arguments)

    def _parse_leniently(self, text: str) -> msgspec.Struct:
        given = {}
        for name, value in _object(text).items():
            if name not in self._properties:
                hint = suggest(name, self._properties) if self._properties else "It takes none."
                raise ToolError(f"This tool has no argument {name[:100]!r}. {hint}")
            if type(value) is int and self._properties[name].get("type") == "string":
                value = str(value)  # An order number, written without its quotes.
            if value is not None or name in self._required:
                given[name] = value
        if missing := [name for name in self._required if name not in given]:
            raise ToolError(f"Missing: {', '.join(map(repr, missing))}. Call again with it.")
        try:
            return msgspec.convert(given, self._record, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(self._explain(str(error))) from None

    def _explain(self, problem: str) -> str:
        reason, _, path = problem.replace("`", "").rpartition(" - at $.")
        choices = self._properties.get(path, {}).get("enum")
        if choices:
            reason = f"Expected one of {msgspec.json.encode(choices).decode()}"
        return f"Bad value for {path[:100]!r}. {reason[:300]}."


def _object(text: str) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(text.strip() or "{}")
        if isinstance(value, str):  # Encoded twice.
            value = msgspec.json.decode(value)
    except (ValueError, RecursionError):
        raise ToolError("The arguments are not valid JSON. Write one complete object.") from None
    if not isinstance(value, dict | None):
        raise ToolError("The arguments must be one JSON object, keyed by parameter name.")
    return value or {}


def _default(value: Any) -> Any:
    if value is Parameter.empty:
        return msgspec.NODEFAULT
    if isinstance(value, str | int | float | None):
        return value
    return msgspec.field(default_factory=lambda: value)  # msgspec refuses mutable defaults.


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    """Shows `x: str | None = None` as a string that may be left out: fewer tokens and mistakes."""
    if schema.get("default", ...) is None:
        del schema["default"]
        kinds = [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]
        if len(kinds) == 1:
            del schema["anyOf"]
            schema = kinds[0] | schema
    if "enum" in schema and all(isinstance(choice, str) for choice in schema["enum"]):
        schema = {"type": "string"} | schema  # Some servers refuse a property with no type.
    return schema
