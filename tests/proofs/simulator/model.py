"""A model that misbehaves. It serves the conversations' agents and the free sessions."""

import math
import re

import trio

from trilogue import ModelError
from trilogue.domain.entries import AssistantMessage, UserMessage
from trilogue.testing import call, send

from .internals import InjectedCrash
from .platform import ACCOUNT, GROUP
from .witness import WORD

REVIEWED = "cat"
"""Its replies need approval."""
CONTACT = "dan"
"""The free session writes to this chat, which binds it."""
BYSTANDER = "eve"
CHATS = ("ann", "bob", REVIEWED, CONTACT, GROUP)

_CHAT_NAME = re.compile(r"\(id (\w+)\)")


class Model:
    def __init__(self, fate, witness, machine):
        self._fate, self._witness, self._machine = fate, witness, machine
        self.stalled = set()
        """Chats for which it never answers."""

    async def complete(self, request):
        fate, messages = self._fate, request.messages
        await self._machine.stay_if_dead()
        is_free = not any(tool.name == "im_send_message" for tool in request.tools)
        chat = CONTACT if is_free else _CHAT_NAME.search(request.system)[1]
        inputs = "\n".join(each.text for each in messages if isinstance(each, UserMessage))
        everything = "\n".join(each.text for each in messages)
        words, asked = self._witness.see_model_input(chat, inputs, everything), fate.tick()
        reader = "the free session" if is_free else chat
        fate.note("model", f"is asked for {reader}: {' '.join(WORD.findall(messages[-1].text))}")

        await fate.linger(0, 0, 0.01, 1, 4)
        await self._fail_perhaps(chat)
        await self._machine.stay_if_dead()
        occasion = is_free, everything, self._witness.hand_overs[chat]
        if is_free:
            answer = self._work(words, occasion)
        else:
            answer = self._converse(chat, words, written=asked, occasion=occasion)
        said = [f"{each.name} {each.arguments}" for each in answer.calls] or [answer.text]
        fate.note("model", f"answers for {reader}: {said[0]}")
        return answer

    async def _fail_perhaps(self, chat):
        fate = self._fate
        if chat in self.stalled or fate.strikes("model hang", chat):
            await trio.sleep_forever()
        if fate.strikes("model overload", chat):
            raise ModelError("Overloaded", passing=True, retry_after=fate.pick([None, 5]))
        if fate.strikes("model refusal", chat):
            raise ModelError("Out of credit")
        if fate.strikes("model exception", chat):
            raise InjectedCrash

    def _converse(self, chat, words, **fields):
        fate, witness = self._fate, self._witness

        def reply():
            parts, reviewed = fate.pick([1, 1, 1, 2]), chat == REVIEWED
            fields.update(parts=parts, answers=words, needs_approval=reviewed)
            return str(witness.write(chat, "agent", **fields))

        is_private = witness.texts[max(words, key=_number)].author == "prompter"
        if is_private and (not fate.stormy or fate.maybe(0.6)):
            return AssistantMessage("Noted.")
        match fate.chance.randrange(20) if fate.stormy else None:
            case 0:
                return AssistantMessage("Hm.")
            case 1:
                return call("im_query_history")
            case 2:
                witness.left.update(words)
                return call("im_stay_silent", reason="Nothing to add")
            case 3:
                return call("im_handoff", reason="Too hard", notice=reply())
            case 4 | 5:
                return send(reply(), done=False)
        return send(reply())

    def _work(self, words, occasion):
        if self._fate.stormy and self._fate.maybe(0.4):
            text = self._witness.write(CONTACT, "transmitter", written=math.inf, occasion=occasion)
            return call("transmit_message", alias=ACCOUNT, contact_ref=CONTACT, text=str(text))
        self._witness.left.update(words)  # A free session answers in its own log.
        return AssistantMessage("Done.")


def _number(word):
    return int(word.partition("#")[2])
