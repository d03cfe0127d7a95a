"""Makes text safe to hand to `dws`, which sends everything as Markdown."""

import re
from collections.abc import Sequence

from trilogue.transports.markup import plain, split_rendered

MAX_LENGTH = 4000

_MARK = re.compile(r"[\\`*_\[\]<>#~|&=+-]|(?<=\d)[.)](?=\s)")
_LONE_BREAK = re.compile(r"(?<!\n)\n(?!\n)")
# A backslash goes at each of these places. Markdown does not show it.
_LIVE = re.compile(
    r"""
    \A(?=@|-\s*\Z)  # `dws` can read "@name" as a file, and "-" as its input.
    | (?<=!)(?=\[)  # It uploads an image that names a local file.
    | (?<=<)(?=@)   # "<@all>" stands for a mention.
    """,
    re.VERBOSE,
)
_IMAGE_TAG = re.compile("<(?=img)", re.IGNORECASE)


def render(text: str, markdown: bool) -> str:
    return _inert(text if markdown or plain(text) == text else _escaped(text))


def split(text: str, markdown: bool) -> Sequence[str]:
    def measure(part: str) -> int:
        return max(len(part), len(_inert(part if markdown else _escaped(part))))

    return split_rendered(text, markdown, MAX_LENGTH, measure)


def _escaped(text: str) -> str:
    return _MARK.sub(r"\\\g<0>", text)


def _inert(text: str) -> str:
    text = text.strip().replace("\0", "\ufffd")  # No argument can hold a NUL.
    text = _IMAGE_TAG.sub("&lt;", _LIVE.sub(r"\\", text))
    return _LONE_BREAK.sub("  \n", text)  # Markdown would join the lines.
