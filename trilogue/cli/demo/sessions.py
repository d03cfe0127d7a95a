"""The scripted model's other parts: a free session, and the customer in a rehearsal."""

import re
from collections.abc import Sequence

from trilogue.agents.model import ModelRequest
from trilogue.domain.entries import AssistantMessage, ModelMessage, ToolResult, UserMessage
from trilogue.testing import call

from .cast import ORDER, TEA

STOCKTAKING = "Have a helper check that there is Darjeeling for the tea party."

_GOAL = re.compile(r"^What you want: (.+)", re.MULTILINE)
_SMALL_TALK = ("How much is a pot?", "Thank you, goodbye!")
_DELEGATE = re.compile(r"(?i)\b(helper|child|delegate)")
_REPORT = re.compile(r"<body>\n(.*)\n</body>", re.DOTALL)
_AT_A_LOSS = (
    "I am only a scripted session. Ask me to look for a tea or for order 1042, or to have a "
    "helper look for a tea."
)


def as_session(request: ModelRequest) -> AssistantMessage:
    if "You play a person" in request.system:
        return _as_customer(request)
    last = request.messages[-1]
    if isinstance(last, ToolResult):
        return _after_tool(last, request.messages)
    if isinstance(last, UserMessage) and last.message_id and (said := _REPORT.search(last.text)):
        return AssistantMessage(f"I am told: {said[1]}")
    if (tea := TEA.search(last.text)) and _DELEGATE.search(last.text):
        return call("agent_start", label=f"Look for {tea[0]}", prompt=f"Is there any {tea[0]}?")
    if tea:
        return call("find_tea", tea=tea[0])
    if order := ORDER.search(last.text):
        return call("order_status", number=int(order[1]))
    return AssistantMessage(_AT_A_LOSS)


def _after_tool(result: ToolResult, messages: Sequence[ModelMessage]) -> AssistantMessage:
    tool = _tools_called(messages)[-1]
    prompt = next(each for each in reversed(messages) if isinstance(each, UserMessage))
    if result.failed:
        return AssistantMessage(f"That did not work: {result.text}")
    if tool == "agent_start":
        return AssistantMessage("A helper is looking, and will report to me.")
    if tool == "message_parent":
        return AssistantMessage("I have reported it.")
    if prompt.sender:
        return call("message_parent", kind="done", message=result.text)
    return AssistantMessage(result.text)


def _as_customer(request: ModelRequest) -> AssistantMessage:
    if isinstance(request.messages[-1], ToolResult):
        return AssistantMessage("That is all for now.")
    goal = _GOAL.search(request.system)
    lines = [goal[1] if goal else "Hello! Have you any oolong?", *_SMALL_TALK]
    if unsaid := lines[len(_tools_called(request.messages)) :]:
        return call("im_sim_send_as_member", text=unsaid[0], mention=True)
    return call("im_sim_stop", reason="My script has ended.")


def _tools_called(messages: Sequence[ModelMessage]) -> list[str]:
    return [c.name for each in messages if isinstance(each, AssistantMessage) for c in each.calls]
