"""Everything in the demo that is make-believe."""

import re

import trio

from trilogue.agents.model import ModelRequest
from trilogue.domain.entries import AssistantMessage, ToolResult, UserMessage
from trilogue.testing import MemoryTransport, call, send
from trilogue.transports import Authorize, Outcome, Outgoing, Retry


class Platform(MemoryTransport):
    """Answers "too many requests" to every send while `limited` is set."""

    limited = False

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if self.limited:
            return Retry("rate-limited", delay=1)
        return await super().send(message, authorize)


class Cupboard:
    """The agent's one tool. It is as slow as the scene needs it to be."""

    def __init__(self) -> None:
        self.searching = trio.Event()
        self.found = trio.Event()

    async def find_tea(self, tea: str) -> str:
        """Look for a tea in the cupboard."""
        self.searching.set()
        await self.found.wait()
        return f"There is plenty of {tea}."


def shop_assistant(request: ModelRequest) -> AssistantMessage:
    """Stands in for a model. Like one, it knows only what the request holds."""
    heard = " ".join(m.text for m in request.messages if isinstance(m, UserMessage))
    if "mend it" in heard:
        return send("Tea time it is. Our watchmaker will be expecting you.")
    if not (teas := re.findall("Earl Grey|chamomile", heard)):
        return send("Butter is excellent for watches. Try some more!")
    if not any(isinstance(m, ToolResult) and teas[-1] in m.text for m in request.messages):
        return call("find_tea", tea=teas[-1])
    return send(f"One pot of {teas[-1]}, on its way to the rose garden.")
