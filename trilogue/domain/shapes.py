"""Turns untrusted mappings (config tables, JSON bodies, keyword arguments) into records."""

import functools
import hashlib
import inspect
import math
import re
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import msgspec

from .errors import invalid, suggest

R = TypeVar("R")

LONGEST_NAME = 256
MOST_YEARS = 100  # In a duration, so that its end is a date that any reader can hold.

_SECONDS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_TERM = re.compile(r"(\d{1,12}(?:\.\d{1,12})?) ?([a-z]+) ?")


def build(record: type[R], data: Mapping[str, Any]) -> R:
    """Make an attrs `record`, or raise an `IM_INVALID` error that names the key at fault."""
    fields = _fields(typing.cast(type, record))
    for key in data:
        if key not in fields:
            raise invalid(f"Unknown key {key[:100]!r}. {suggest(key, fields)}")
    values = {}
    for key, (field, accepted) in fields.items():
        if key in data:
            values[field.name] = _checked(key, field, accepted, data[key])
        elif field.default is attrs.NOTHING:
            raise invalid(f"The key {key!r} is missing.")
    try:
        return record(**values)
    except ValueError as error:
        raise invalid(f"{str(error).rstrip('.')}.") from None


@functools.cache
def _fields(record: type) -> dict[str, tuple["attrs.Attribute[Any]", Any]]:
    # `__init__` is annotated with what each converter accepts, which is wider than the field.
    accepted = typing.get_type_hints(record.__init__, include_extras=True)  # type: ignore[misc]
    # A field such as `from_` stands for a key that is a keyword.
    return {f.name.removesuffix("_"): (f, accepted[f.name]) for f in attrs.fields(record) if f.init}


def _checked(key: str, field: "attrs.Attribute[Any]", accepted: Any, value: Any) -> Any:
    try:
        value = msgspec.convert(value, accepted)
        if isinstance(value, str) and storable(value) != value:
            raise ValueError("It is not valid Unicode")
        if inspect.isfunction(field.converter):
            field.converter(value)  # Tried here as well, so that its error can name the key.
    except (msgspec.ValidationError, ValueError) as error:
        reason = str(error).replace("`", "").rstrip(".")
        is_choice = typing.get_origin(accepted) is typing.Literal
        if (is_choice or reason.startswith("Invalid enum")) and (choices := _choices(accepted)):
            reason = f"Expected {' or '.join(map(repr, choices))}"
        raise invalid(f"Bad value for {key!r}: {reason[0].lower()}{reason[1:]}.") from None
    return value


def _choices(accepted: Any) -> tuple[Any, ...]:
    """The values of a `Literal`, be it optional or the type of a list's items."""
    parts = typing.get_args(accepted)
    if typing.get_origin(accepted) is typing.Literal:
        return parts
    inner = [part for part in parts if part not in (type(None), ...)]
    return _choices(inner[0]) if len(inner) == 1 else ()


def duration(value: float | str) -> float:
    """Positive seconds, from a number or from text such as "500ms", "30s" or "1h 30m"."""
    seconds = _parse_duration(value) if isinstance(value, str) else value
    if not 0 < seconds < math.inf:
        raise ValueError(f"Expected a positive duration such as '30s' or '5m', got {value!r:.100}")
    if seconds > MOST_YEARS * 365 * _SECONDS["day"]:
        raise ValueError(f"Expected a duration of {MOST_YEARS} years at most")
    return float(seconds)


def optional_duration(value: float | str | None) -> float | None:
    return None if value is None else duration(value)


def _parse_duration(text: str) -> float:
    text = text.strip().lower()
    if len(text) > 100 or _TERM.sub("", text):
        return math.nan
    return sum(float(count) * _SECONDS.get(unit, math.nan) for count, unit in _TERM.findall(text))


def storable(text: str) -> str:
    """The text with any lone surrogate replaced: JSON can carry one, but UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def storable_name(text: str) -> str:
    return storable(text[:LONGEST_NAME])


def storable_id(text: str) -> str:
    """An id that the API can take back. A longer one ends in its digest, and so stays distinct."""
    if len(text) > LONGEST_NAME:
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
        text = f"{text[:128]}~{digest}"
    return text if text.isascii() else storable(text)
