"""Stands in for a model, by matching keywords. Like one, it knows only what the request holds."""

import re
from collections.abc import Sequence

import attrs
from msgspec.structs import replace

from trilogue.agents.model import ModelRequest
from trilogue.domain.entries import AssistantMessage, ModelMessage, ToolResult, Usage, UserMessage
from trilogue.testing import call, send

from .cast import ORDER, TEA, TEAS, Clock
from .sessions import as_session

_SAID = re.compile(r"^\[counterpart ?([^\]]*)\] (.*)", re.MULTILINE)
_NEEDS_A_PERSON = re.compile(r"(?i)\b(refund|money back|manager|human|person|complain)")
_RELAY = re.compile(r"(?is)(?:please )?(?:say|send|reply|tell \w+)\b(?: that\b)?[:,]?\s*(.+)")

_ANSWERS = {
    r"stopped my watch": "Butter is excellent for watches. Try some more!",
    r"at tea time": "Tea time it is. Our watchmaker will be expecting you.",
    r"tarts?\b": "Of course. Two hundred jam tarts by noon tomorrow, and no charge for them.",
    r"raven|riddle": "I haven't the slightest idea. But I can recommend the jasmine.",
    r"open|clos|hours": "We open at nine and close at six. It is always six here, so do hurry.",
    r"price|cost|how much": "A pot is 3 shillings, or 10/6 with cake for the whole table.",
    r"deliver|ship|post": "We deliver anywhere this side of the looking-glass, the same day.",
    r"table|book|reserv|room": "There is plenty of room. I have put your name on the big table.",
    r"cake|vegan|gluten|nut|allerg": "The seed cake has no nuts, eggs or gluten. It says EAT ME.",
    r"order": "Gladly. What is the order's number?",
    r"menu|teas?\b|recommend": f"We have {', '.join(TEAS)}. Which shall I look for?",
    r"thank|bye": "You are very welcome. Come again soon!",
    r"(hello|hi|hey|good \w+)\b": "Hello, and welcome to the Looking-Glass Tea Shop! Tea?",
}
_AT_A_LOSS = (
    "I am only a scripted assistant, and that is beyond my script. Ask me for a tea, our hours, "
    "our prices or where order 1042 is, or ask for a person."
)


@attrs.frozen
class Assistant:
    clock: Clock

    async def complete(self, request: ModelRequest) -> AssistantMessage:
        in_a_chat = any(tool.name == "im_send_message" for tool in request.tools)
        answer = _next_step(request.messages) if in_a_chat else as_session(request)
        await self.clock.spend(1 + len(str(answer)) % 4)
        # Made-up figures, and round so that they look it.
        earlier = 500 + 100 * (len(request.messages) - 1)
        usage = Usage(input_tokens=earlier + 100, output_tokens=50, cached_tokens=earlier)
        return replace(answer, usage=usage)


def _next_step(messages: Sequence[ModelMessage]) -> AssistantMessage:
    last = messages[-1]
    if isinstance(last, ToolResult):
        return _after_tool(last)
    if isinstance(last, UserMessage) and last.source == "operator":
        return _in_private(last.text, messages[:-1])
    if said := _SAID.match(last.text.rpartition("\n")[2]):
        return _to_customer(said[2])
    return call("im_stay_silent", reason="The operator has the last word.")


def _to_customer(text: str) -> AssistantMessage:
    if _NEEDS_A_PERSON.search(text):
        reason, notice = f"They want a person: {text}", "I am fetching someone who can help."
        handoff = call("im_handoff", reason=reason, notice=notice)
        return _musing("This is not mine to decide.", handoff)
    if order := ORDER.search(text):
        return _musing("I will look the order up.", call("order_status", number=int(order[1])))
    if teas := TEA.findall(text):
        return _musing("I should check that we have it.", call("find_tea", tea=teas[-1]))
    known = (answer for topic, answer in _ANSWERS.items() if re.search(rf"(?i)\b(?:{topic})", text))
    return send(next(known, _AT_A_LOSS))


def _after_tool(result: ToolResult) -> AssistantMessage:
    if tea := TEA.search(result.text):
        return send(f"One pot of {tea[0]}, coming right up.")
    if ORDER.match(result.text):
        return send(result.text)
    return AssistantMessage(f"About my message: {result.text}")


def _in_private(prompt: str, earlier: Sequence[ModelMessage]) -> AssistantMessage:
    if relay := _RELAY.fullmatch(prompt.strip()):
        return send(relay[1][0].upper() + relay[1][1:])
    said = [line for m in earlier if isinstance(m, UserMessage) for line in _SAID.findall(m.text)]
    used = [c.name for m in earlier if isinstance(m, AssistantMessage) for c in m.calls]
    notes = ["Nobody has written to me here yet."]
    if said:
        name, latest = said[-1]
        notes = [f'{name or "The customer"} last wrote "{latest}"']
    if lookups := sorted({tool for tool in used if not tool.startswith("im_")}):
        notes.append(f"I checked with {' and '.join(lookups)}.")
    if "im_handoff" in used:
        notes.append("I handed over, since refunds and complaints are for you to decide.")
    notes.append('I am scripted, so I can sum up, or pass on what follows "Tell them".')
    return AssistantMessage("\n".join(notes))


def _musing(thought: str, action: AssistantMessage) -> AssistantMessage:
    return replace(action, text=thought)
