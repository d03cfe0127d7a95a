"""Reads a platform's JSON without trusting its shape."""

import json
import math
from typing import Any

import msgspec


def parse(text: bytes | bytearray | str) -> Any:
    """Raises `ValueError`. Unlike msgspec it takes a lone surrogate, which spoils only its text."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply") from None


class Loose(msgspec.Struct, frozen=True, gc=False):
    """Any JSON value. What is missing, or of another type than asked for, reads as empty.

    So a mis-shaped field costs that field alone: never its message, and never the feed.
    """

    value: Any = None

    @classmethod
    def read(cls, text: bytes | bytearray | str) -> "Loose":
        """What is not JSON reads as empty too."""
        try:
            return cls(parse(text))
        except ValueError:
            return cls()

    def __getitem__(self, key: str) -> "Loose":
        return Loose(self.value.get(key) if isinstance(self.value, dict) else None)

    def __bool__(self) -> bool:
        return self.value is not None and self.value is not False

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def id(self) -> str:
        """An identifier that the platform writes as a number or as text."""
        return str(self.value) if type(self.value) is int else self.text

    @property
    def integer(self) -> int | None:
        return self.value if type(self.value) is int and abs(self.value) < 2**63 else None

    @property
    def number(self) -> float | None:
        is_finite = isinstance(self.value, float) and math.isfinite(self.value)
        return self.value if is_finite else self.integer

    @property
    def elements(self) -> list["Loose"]:
        return [Loose(item) for item in self.value] if isinstance(self.value, list) else []

    @property
    def fields(self) -> dict[str, "Loose"]:
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return {key: Loose(item) for key, item in pairs}
