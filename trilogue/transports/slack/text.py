"""Slack's text, both ways. All that pings or links is written between `<` and `>`."""

import re
from collections.abc import Mapping

from trilogue.domain.splitting import utf16_length
from trilogue.transports import markup

MAX_LENGTH = 4000
"""Slack cuts a longer text into several messages itself, and returns the id of only one."""

_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
# Links have no marks, so each shows its address.
_MARKS = {
    "bold": ("*", "*"),
    "italic": ("_", "_"),
    "strike": ("~", "~"),
    "code": ("`", "`"),
    "pre": ("```\n", "\n```"),
    "quote": ("> ", ""),
}


def mentions(text: str) -> list[str]:
    """The users whom an inbound text mentions. A `<` that someone typed is still escaped here."""
    return [target[1:] for target, _ in _CONTROL.findall(text) if target.startswith("@")]


def readable(text: str, names: Mapping[str, str]) -> str:
    """An inbound text, much as Slack would show it."""
    shown = _CONTROL.sub(lambda control: _show(control[1], control[2], names), text)
    return shown.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _show(target: str, label: str | None, names: Mapping[str, str]) -> str:
    sigil, name = target[0], target[1:]
    match sigil:
        case "@":
            return f"@{escape(names.get(name, '')) or label or name}"
        case "#":
            return f"#{label or name}"
        case "!":
            return label or f"@{name.removeprefix('subteam^')}"
    is_own_label = label in (target, target.partition(":")[2].removeprefix("//"))
    return label if label and is_own_label else f"{label} ({target})" if label else target


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render(text: str, markdown: bool) -> str:
    return markup.marked(markup.parse(text), _MARKS, escape) if markdown else escape(text)


def split(text: str, markdown: bool) -> list[str]:
    return markup.split_rendered(
        text, markdown, MAX_LENGTH, lambda part: utf16_length(render(part, markdown))
    )
