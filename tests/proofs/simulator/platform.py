"""A chat platform that misbehaves. The seed picks what kind of platform it is."""

import attrs
import trio

from tests.rig import now
from trilogue import TrilogueError
from trilogue.domain.secrets import Secret
from trilogue.transports import (
    Identity,
    Incoming,
    Page,
    Refused,
    Retry,
    Sent,
    Traits,
    TransportError,
    Unknown,
)
from trilogue.transports.webhook import Hook, Push

from .machine import NoAnswer

ACCOUNT = "shop"
GROUP = "team"


@attrs.frozen
class _NoOptions:
    pass


class Platform:
    """It is its own transport, connection and webhook dialect."""

    platform = "stormy"
    options = _NoOptions

    def __init__(self, fate, witness, machine, nursery):
        self._fate, self._witness, self._machine, self._nursery = fate, witness, machine, nursery
        self.pushes, self.deduplicates = fate.maybe(0.4), fate.maybe(0.4)
        self.echoes = fate.pick(["none", "none", "plain", "marked", "keyed"])
        self.traits = Traits(
            send_slots=fate.pick([None, 1, 2]), hook=Hook(Secret("hush")) if self.pushes else None
        )
        self.dialect = self
        self.stalled = set()
        """Chats in which no send gets a response."""
        self._identity = Identity("us", dedup_domain="login" if self.deduplicates else None)
        self._feed = []
        self._confirmed = 0
        self._news = trio.lowlevel.ParkingLot()
        self._ids_by_key = {}

    def __str__(self):
        return (
            f"{'pushes' if self.pushes else 'is polled'}; deduplicates: {self.deduplicates}; "
            f"echoes: {self.echoes}; send slots: {self.traits.send_slots}"
        )

    def connect(self, options):
        return self

    async def identify(self):
        return self._identity

    async def aclose(self):
        pass

    # Inbound

    def say(self, text, **fields):
        sender = text.chat if text.author == "counterpart" else self._identity.id
        self._publish(text.chat, str(text), str(self._fate.tick()), sender, **fields)

    def _publish(self, chat, text, message_id, sender, **fields):
        fields |= {"kind": "group" if chat == GROUP else "direct", "occurred_at": now()}
        self._feed.append(
            Incoming(conversation=chat, id=message_id, sender_id=sender, text=text, **fields)
        )
        if self.pushes:
            self._nursery.start_soon(self._push, len(self._feed) - 1)
        self._news.unpark_all()

    async def listen(self, plan, inbox):
        await inbox.store(Page())
        if self.pushes:
            await trio.sleep_forever()
        await self._machine.stay_if_dead()
        self._confirm(int(inbox.cursor() or 0))
        while True:
            while self._confirmed == len(self._feed):
                await self._news.park()
            await self._poll(inbox)

    async def _poll(self, inbox):
        fate = self._fate
        await fate.linger(0, 0, 0.01, 0.5)
        if fate.strikes("dropped connection"):
            raise TransportError("The connection broke")
        end = min(self._confirmed + fate.pick([1, 3, 100]), len(self._feed))
        messages = self._feed[self._confirmed : end]
        if fate.strikes("duplicate"):
            messages.append(fate.pick(self._feed[:end]))
        if len(messages) > 1 and fate.strikes("reordering"):
            fate.chance.shuffle(messages)
        await inbox.store(Page(messages, cursor=str(end)))
        await self._machine.stay_if_dead()
        if fate.strikes("lost ack"):
            raise TransportError("The connection broke")
        self._confirm(end)

    def _confirm(self, end):
        """Like Telegram, it never again offers what lies before a cursor that it was given."""
        for message in self._feed[self._confirmed : end]:
            self._acknowledge(message)
        self._confirmed = max(self._confirmed, end)

    async def _push(self, index):
        fate, message = self._fate, self._feed[index]
        push = Push(body=b"%d" % index, now=now())
        if fate.strikes("duplicate", message.text):
            self._nursery.start_soon(self._push, index)
        if fate.strikes("reordering", message.text):
            await fate.linger(0.01, 1, 4)
        while True:
            try:
                await self._machine.attempt(
                    lambda runtime: runtime.pushes.receive(runtime.pushes.door(ACCOUNT), push, None)
                )
                if not fate.strikes("lost ack", message.text):
                    return self._acknowledge(message)
            except (NoAnswer, TrilogueError):
                pass
            await trio.sleep(fate.pick([0.05, 1, 3]))

    def verify(self, push, hook):
        pass

    def read(self, push, receiver):
        return [Page([self._feed[int(push.body)]])]

    def _acknowledge(self, message):
        if message.text not in self._witness.arrived:  # An echo proves nothing of its own.
            self._fate.note("platform", f"has the ack of {message.text}")
            self._witness.acknowledge(self._witness.text_of(message.text))

    # Outbound

    def split(self, text, markdown):
        return text.split()

    async def send(self, message, authorize):
        fate, part = self._fate, message.text
        await self._machine.stay_if_dead()
        self._witness.see_prepared(part)
        await fate.linger(0, 0, 0.01, 2)
        if fate.strikes("connect error", part):
            raise OSError
        if fate.strikes("connect hang", part):
            await trio.sleep_forever()
        await authorize()
        await self._machine.stay_if_dead()
        self._witness.see_first_byte(message.conversation, part)
        outcome = self._receive(message)
        fate.note("platform", f"is sent {part}: {outcome}")
        await fate.linger(0, 0, 0.01, 2)
        if message.conversation in self.stalled or fate.strikes("response hang", part):
            await trio.sleep_forever()
        if outcome is None or fate.strikes("lost response", part):
            if fate.maybe(0.5):
                raise OSError
            return Unknown("No response")
        return outcome

    def _receive(self, message):
        fate, part = self._fate, message.text
        if fate.strikes("lost request", part):
            return None
        if fate.strikes("rate limit", part):
            return Retry("Too many requests", fate.pick([None, 1, 8]))
        if fate.strikes("refusal", part):
            return Refused("Blocked")
        if not (self.deduplicates and message.key in self._ids_by_key):
            message_id = self._ids_by_key[message.key] = str(fate.tick())
            self._witness.see_arrival(part, message_id)
            if self.echoes != "none":
                marks = {"marked": {"origin": "echo"}, "keyed": {"echo_key": message.key}}
                mark = marks.get(self.echoes, {})
                self._publish(message.conversation, part, message_id, self._identity.id, **mark)
        return Sent(self._ids_by_key[message.key])

    async def look_up(self, message):
        message_id = self._ids_by_key.get(message.key)
        return Sent(message_id) if message_id else Refused("It never arrived")
