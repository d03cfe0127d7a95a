"""Estimates of text size in a model's tokens, and clipping to fit."""

CUT = "more characters were cut)"
"""How a clipped text ends."""

_BYTES_PER_TOKEN = 3  # Cautious for English, and about right for Chinese.


def tokens(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode())) // _BYTES_PER_TOKEN + 1


def clip(text: str, limit: int) -> str:
    """At most about `limit` tokens of the text, with a note of how much is missing."""
    if tokens(text) <= limit:
        return text
    head = text.encode()[: limit * _BYTES_PER_TOKEN].decode(errors="ignore")
    return f"{head} ({len(text) - len(head)} {CUT}"
