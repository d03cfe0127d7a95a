"""What a check has to say."""

from collections.abc import AsyncGenerator
from typing import Literal

import attrs


@attrs.frozen
class Finding:
    result: Literal["ok", "note", "problem"]
    subject: str
    message: str


Findings = AsyncGenerator[Finding, None]


def not_tried(subject: str) -> Finding:
    return Finding("note", subject, "Not tried, for a reason above.")
