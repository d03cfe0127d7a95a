"""Writing a real conversation down as a scenario that fails while the agent repeats itself."""

import itertools
import json
from collections.abc import Iterator, Sequence

from trilogue.domain import labels
from trilogue.domain.errors import misconfigured
from trilogue.domain.messages import Message
from trilogue.domain.routes import RouteRecord

from .scene import role_of

MOST_REPLAYED = 50
MOST_EARLIER = 50
_LONGEST_TEXT = 4000  # So that the file stays within a scenario's size.

_ADVICE = """\
# Better still, say what a good answer is. A model seldom uses the same words twice.
# says = "words that it must use"
# judge = "What must be true of the answer, for a model to judge."
# handoff = true"""


def scenario_from(
    messages: Sequence[Message], route: RouteRecord, conversation: str, exchanges: int = 1
) -> str:
    """The last `exchanges` become steps, and what came before them becomes history."""
    usable = [
        m for m in messages if m.stage != "barred" and m.sender.kind != "unknown" and _text(m)
    ]
    earlier, replayed, answer = _split(usable, exchanges)
    members = {_member(m): m.sender.name for m in replayed if role_of(m) == "customer"}
    blocks = [
        f"# From a real conversation: check it for private details before you share it.\n"
        f"conversation = {_string(conversation)}",
        f"[route]\naccount = {_string(route.account)}\nkind = {_string(route.kind)}\n"
        f"target = {_string(route.target)}",
        "\n".join(
            ["[members]", *(f"{_string(k)} = {_string(v[:256])}" for k, v in members.items())]
        ),
        *(_earlier(message, route) for message in earlier[-MOST_EARLIER:]),
        *_steps(replayed, route),
    ]
    expect = ["[expect]", "silent = false"]
    if answer:
        expect += ["# What the agent answered. Cut it down to the words that were wrong."]
        expect += [f"never_says = {_list([_text(message) for message in answer[:100]])}"]
    return "\n\n".join([*blocks, "\n".join([*expect, _ADVICE])]) + "\n"


def _split(
    messages: Sequence[Message], exchanges: int
) -> tuple[Sequence[Message], list[Message], Sequence[Message]]:
    """The history, what to replay, and the last answer. Whatever follows that is dropped."""
    runs = [(role, list(run)) for role, run in itertools.groupby(messages, role_of)]
    asked = [number for number, (role, _) in enumerate(runs) if role == "customer"]
    if not asked:
        raise misconfigured(
            "No customer has written in that conversation, so there is nothing to replay."
        )
    answered = [
        number
        for number in asked
        if runs[number + 1 : number + 2] and runs[number + 1][0] == "agent"
    ]
    last = (answered or asked)[-1]
    first = [number for number in asked if number <= last][-exchanges:][0]
    played = (message for _, run in runs[first : last + 1] for message in run)
    replayed = [message for message in played if role_of(message) != "agent"][-MOST_REPLAYED:]
    earlier = [message for message in messages if message.seq < replayed[0].seq]
    return earlier, replayed, runs[last + 1][1] if answered else []


def _earlier(message: Message, route: RouteRecord) -> str:
    lines = ["[[history]]", f"{role_of(message)} = {_string(_text(message))}"]
    if role_of(message) == "customer" and route.kind == "group":
        lines.append(f"from = {_string(_member(message))}")
    return "\n".join(lines)


def _steps(messages: Sequence[Message], route: RouteRecord) -> Iterator[str]:
    """Messages that followed one another with no answer between them share a step."""
    for (role, member, mention, _), burst in itertools.groupby(
        enumerate(messages),
        lambda pair: (role_of(m := pair[1]), _member(m), m.mentioned, m.seq - pair[0]),
    ):
        texts = [_text(message) for _, message in burst]
        lines = ["[[steps]]", f"{role} = {_list(texts) if texts[1:] else _string(texts[0])}"]
        if role == "customer" and route.kind == "group":
            lines += [f"from = {_string(member)}", *["mention = true"] * mention]
        yield "\n".join(lines)
        if role == "operator" and route.pause_on_human_reply:
            yield "[[steps]]\nresume = true"
    if route.interval and not (route.mention and messages[-1].mentioned):
        yield f"[[steps]]\nwait = {route.interval:g}"


def _member(message: Message) -> str:
    return message.sender.id.strip() or "customer"


def _text(message: Message) -> str:
    return labels.content(message).strip()[:_LONGEST_TEXT]


def _list(texts: Sequence[str]) -> str:
    return "[\n" + "".join(f"    {_string(text)},\n" for text in texts) + "]"


def _string(text: str) -> str:
    """JSON's escapes are TOML's too. What cannot be seen is escaped, so that `cat` is safe."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else rf"\U{ord(each):08x}" for each in quoted)
