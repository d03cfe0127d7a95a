"""How chat messages read to a model, such that none can pass for someone else's.

Every line carries its sender's label, so no text can start a line of its own. Anything within a
line that looks like a label has its bracket turned into a parenthesis.
"""

import functools
import re
import unicodedata

from .messages import Message, Sender

RUNTIME = "[runtime] "
_FIXED = {
    "human-native": "[operator from native client] ",
    "human-console": "[operator from console] ",
    "ai": "[you] ",
}
_LONGEST_NAME = 64
_LONGEST_QUOTE = 300
_LONGEST_TEXT = 100_000  # Defusing megabytes of brackets would hold up every chat for seconds.

_OPENERS, _CLOSERS = r"\[\uff3b\ufe47\u3010\u3014\u27e6", r"\]\uff3d\ufe48\u3011\u3015\u27e7"
_OPENING = re.compile(f"[{_OPENERS}](?=([^{_OPENERS}{_CLOSERS}]*))")
_LABEL_WORDS = re.compile(r"operator|counterpart|runtime|quotedfrom|you$")
# Small models invent variations, such as "[operator Mike]" and "[account owner]".
ECHOED_LABEL = re.compile(
    r"^(?:[^\S\n]*\[(?:(?:counterpart|operator)\b[^\]\n]{0,80}"
    r"|runtime|you|assistant|(?:account )?owner)\](?!\():?)+ *",
    re.IGNORECASE | re.MULTILINE,
)


def label(sender: Sender) -> str:
    if fixed := _FIXED.get(sender.kind):
        return fixed
    name = plain(sender.name, _LONGEST_NAME) if sender.name else ""
    return f"[counterpart {name}] " if name else "[counterpart] "


def render(message: Message) -> str:
    prefix = label(message.sender)
    if len(text := content(message)) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]} (the rest was cut)"
    body = labelled(prefix, text)
    return f"{prefix}{quotation(message)}\n{body}" if message.quote else body


def quotation(message: Message) -> str:
    if (quote := message.quote) is None:
        return ""
    author = plain(quote.sender, _LONGEST_NAME) or "an earlier message"
    return f"[quoted from {author}: {plain(quote.text, _LONGEST_QUOTE)}]"


def labelled(prefix: str, text: str) -> str:
    lines = _OPENING.sub(_defuse, text).splitlines()
    return prefix + f"\n{prefix}".join([line for line in lines if line.strip()])


def placeholder(message: Message) -> str:
    """What stands for a message's non-text content, if it has any."""
    media = message.media
    match message.format:
        case "image":
            return "[image]"
        case "file":
            return f"[file: {plain(media.name or media.type, 100)}]" if media else "[file]"
        case "unsupported":
            return f"[unsupported message type: {plain(media.type, 40) if media else 'unknown'}]"
    return ""


def content(message: Message) -> str:
    stand_in = placeholder(message)
    return f"{stand_in} {message.text}" if stand_in else message.text


def _defuse(opening: re.Match[str]) -> str:
    letters = filter(str.isalpha, unicodedata.normalize("NFKC", opening[1]).casefold())
    return "(" if _LABEL_WORDS.match("".join(letters)) else opening[0]


@functools.lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    return " ".join("".join(map(_plain_character, text)).split())


def plain(text: str, limit: int = 256) -> str:
    """One line with no bracket of any script, so that it cannot close the one it stands in."""
    return _plain(text[:limit])


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    return {"Ps": "(", "Pe": ")"}.get(category, character if character.isprintable() else " ")
