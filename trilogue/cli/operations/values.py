"""Reading what was typed after a flag."""

import json
import os
from collections.abc import Sequence
from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def pairs(flag: str, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise TrilogueError(Code.INVALID, f"Write each {flag} as KEY=VALUE.")
    return dict(each.split("=", 1) for each in given)


def read_secret(variable: str, purpose: str) -> str:
    return Secrets(os.environ).read(variable, purpose).reveal()
