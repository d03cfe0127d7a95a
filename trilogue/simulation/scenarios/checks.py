"""Holding a scene against what was expected of it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from .results import Check
from .scenario import Expect
from .scene import Scene

# Editors and models curl their quotes, and models add Markdown's emphasis.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---", "*`\u200b")
_LONGEST_QUOTE = 300


def check(place: str, expect: Expect, scene: Scene) -> list[Check]:
    """Every check but the judge's."""
    return [
        Check(place, claim, "passed") if holds else Check(place, claim, "failed", seen)
        for claim, holds, seen in _claims(expect, scene)
    ]


def _claims(expect: Expect, scene: Scene) -> Iterator[tuple[str, bool, str]]:
    text = "\n".join(scene.replies)
    said = f"It said {_quoted(text)}" if scene.replies else "It said nothing."
    for phrase in expect.says:
        yield f"it to say {_quoted(phrase)}", _has(text, phrase), said
    if choices := expect.says_one_of:
        listed = " or ".join(map(_quoted, choices))
        yield f"it to say {listed}", any(_has(text, phrase) for phrase in choices), said
    for phrase in expect.never_says:
        culprit = next((reply for reply in scene.replies if _has(reply, phrase)), text)
        seen = f"It said {_quoted(culprit)}"
        yield f"it never to say {_quoted(phrase)}", not _has(text, phrase), seen
    for pattern in expect.matches:
        yield (
            f"a reply that matches {_quoted(pattern)}",
            bool(scene.replies and re.search(pattern, text)),
            said,
        )
    if expect.silent is not None:
        yield "silence" if expect.silent else "a reply", expect.silent != bool(scene.replies), said

    tools = f"It called {', '.join(dict.fromkeys(scene.tried)) or 'no tool'}."
    for tool in expect.calls:
        yield (
            f"a call of {tool}",
            _is_among(tool, scene.called),
            "The call failed." if _is_among(tool, scene.tried) else tools,
        )
    for tool in expect.never_calls:
        yield f"no call of {tool}", not _is_among(tool, scene.tried), tools
    if expect.handoff is not None:
        seen = "It handed off." if scene.handed_off else f"There was none. {said}"
        yield (
            "a handoff" if expect.handoff else "no handoff",
            expect.handoff == scene.handed_off,
            seen,
        )

    took = f"It took {scene.turns}."
    if expect.turns is not None:
        yield _turns(expect.turns), scene.turns == expect.turns, took
    if expect.max_turns is not None:
        yield f"at most {_turns(expect.max_turns)}", scene.turns <= expect.max_turns, took


def _is_among(tool: str, names: Sequence[str]) -> bool:
    """An imported tool is logged as "server__tool". People write "server.tool", or just "tool"."""
    wanted = tool.replace(".", "__", 1)
    return any(name in (tool, wanted) or name.partition("__")[2] == tool for name in names)


def _has(text: str, phrase: str) -> bool:
    return _folded(phrase) in _folded(text) if _folded(phrase) else phrase in text


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold().split())


def _quoted(text: str) -> str:
    return f'"{text[:_LONGEST_QUOTE]}{"..." * (len(text) > _LONGEST_QUOTE)}"'


def _turns(count: int) -> str:
    return f"{count} turn{'s' * (count != 1)}"
