"""What a check has to say."""

from typing import Literal

import attrs


@attrs.frozen
class Finding:
    result: Literal["ok", "note", "problem"]
    subject: str
    message: str
