"""Fills in the robot's message templates."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from trilogue.domain.files import Album, Attachment
from trilogue.transports import markup
from trilogue.transports.protocol import TransportError

MAX_BYTES = 15_000
MAX_FILE = 20 * 2**20

_TITLE_LENGTH = 40
# DingTalk's Markdown has no code and no tables, so those are escaped like any other text.
_MARKS = {"bold": ("**", "**"), "italic": ("*", "*"), "link": ("[", "]({target})")}
_SHOWN = (*_MARKS, "quote")
_SPECIAL = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|^[#>=+-]|&(?=#?\w+;)", re.MULTILINE)
_INDENT = re.compile(r"(?<=\n) +")
_QUOTE_END = re.compile(r"^(> .*\n)(?=[^>\n])", re.MULTILINE)


class Template(NamedTuple):
    key: str
    param: str
    """JSON in a string. The length limit applies to this."""


def split(text: str, markdown: bool) -> Sequence[str]:
    return markup.split_rendered(
        text, markdown, MAX_BYTES, lambda part: len(of_text(part, markdown).param.encode())
    )


def group(attachments: Sequence[Attachment]) -> Sequence[Album]:
    for file in attachments:
        if not 0 < file.size <= MAX_FILE:
            raise TransportError("DingTalk takes no file that is empty or larger than 20 MB")
        if file.caption:
            raise TransportError("A file has no caption on DingTalk: put it in the message's text")
    return [(file,) for file in attachments]


def of_text(text: str, markdown: bool) -> Template:
    styled = markup.parse(text) if markdown else markup.Styled(text)
    if not any(span.style in _SHOWN for span in styled.spans):
        return _template("sampleText", content=markup.plain(text) if markdown else text)
    # The title is what the chat list and the notification show.
    title = " ".join(styled.text.split())[:_TITLE_LENGTH]
    return _template("sampleMarkdown", title=title, text=_markdown(styled))


def of_file(file: Attachment, media_id: str) -> Template:
    if file.type == "photo":
        return _template("sampleImageMsg", photoURL=media_id)
    extension = PurePosixPath(file.name).suffix.removeprefix(".").lower()
    return _template("sampleFile", mediaId=media_id, fileName=file.name, fileType=extension)


def _markdown(styled: markup.Styled) -> str:
    marks = _MARKS | {"quote": ("> ", ""), "strike": ("~~", "~~")}
    text = markup.marked(styled, marks, lambda piece: _SPECIAL.sub(r"\\\g<0>", piece))
    text = text.replace("![", r"\![")  # It would make an image of a link, which loads unasked.
    text = _INDENT.sub(lambda spaces: "\N{NO-BREAK SPACE}" * len(spaces[0]), text)
    # Without a blank line a quote runs on, and without two spaces the lines are joined.
    return _QUOTE_END.sub("\\1\n", text).replace("\n", "  \n")


def _template(key: str, **param: str) -> Template:
    return Template(key, json.dumps(param, ensure_ascii=False, separators=(",", ":")))
