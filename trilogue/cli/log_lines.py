"""A session's log, an entry to a line."""

import re
from collections.abc import Mapping
from typing import Any

_ENVELOPE = re.compile(r"(?ms)^<body>\n(.*)\n</body>(?:\n<data>(.*)</data>)?")


def log_entry(entry: Mapping[str, Any]) -> str:
    """One entry of a session's log, on one line."""
    calls = [f"{call['name']}({call['arguments']})" for call in entry.get("calls", ())]
    words = [entry["text"], *calls] if "text" in entry else [entry["result"], entry.get("detail")]
    if sender := entry.get("sender"):
        origin = f"{sender['relation']} {sender.get('label') or sender.get('sessionId') or ''}"
        words = [f"[{sender['kind']} from {origin.strip()}]", _body(entry)]
    if usage := entry.get("usage"):
        words.append(f"[{usage.get('input_tokens', 0)} tokens in,")
        words.append(f"{usage.get('output_tokens', 0)} out]")
    return " ".join(filter(None, words))


def _body(entry: Mapping[str, Any]) -> str:
    """What a session wrote, without the tags around it. In its own text they are escaped."""
    text: str = entry["text"][entry.get("preface", 0) :]
    found = _ENVELOPE.search(text) if entry["sender"]["kind"] != "prompt" else None
    return " ".join(filter(None, found.groups())) if found else text
