"""What a check has to say."""

from typing import Literal

import attrs


@attrs.frozen
class Finding:
    result: Literal["ok", "note", "problem"]
    subject: str
    message: str


def not_tried(subject: str) -> Finding:
    return Finding("note", subject, "Not tried, for a reason above.")
