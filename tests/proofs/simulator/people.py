"""The workload: what counterparts and operators do. Each act runs as a task of its own.

The witness is told of a permission before the call that gives it, and of a ban only after the call
has returned. So a call whose outcome is unknown never makes a check fail.
"""

import math
from collections import defaultdict

import trio

from trilogue import Holds

from .model import CHATS, CONTACT, REVIEWED
from .platform import ACCOUNT, GROUP
from .witness import NOTHING_LOST


class People:
    def __init__(self, fate, witness, machine, platform):
        self._fate, self._witness, self._machine, self._platform = fate, witness, machine, platform
        self.holds = Holds()
        self.session = None
        self.unrouted = []
        """A chat, and the ticks between which its route may have been disabled."""
        self._routes = {}
        self._turns = defaultdict(trio.Lock)  # Of two overlapping opposites, either may win.
        usual = {
            self.write: 14,
            self.pause: 2,
            self.resolve: 1,
            self.review: 2,
            self.send: 1.5,
            self.type_natively: 0.7,
            self.prompt: 0.5,
            self.hold: 0.7,
            self.rebind: 0.7,
            self.disable_route: 0.4,
            self.pause_account: 0.4,
            self.transmit: 1.2,
            self.direct_session: 0.8,
        }
        self._acts = list(usual)
        self._weights = [weight * fate.pick([0, 1, 1, 2]) for weight in usual.values()]
        self._weights[0] = usual[self.write]

    def choose(self):
        return self._fate.chance.choices(self._acts, self._weights)[0]

    async def set_up(self):
        pick = self._fate.pick
        options = {"debounce": pick([None, None, 1]), "pause_on_human_reply": pick([False, 5])}
        for chats, route in (
            (CHATS, {"kind": "direct"}),
            ([REVIEWED], {"kind": "direct", "target": REVIEWED, "approve": True}),
            ([GROUP], {"kind": "group", "mention": True, "interval": pick([None, 15])}),
        ):
            route |= {"account": ACCOUNT, **options}
            # A failing disk may so far have kept the account from being verified.
            while not (created := await self._change("route_create", **route)):  # noqa: ASYNC110
                await trio.sleep(1)
            self._routes |= dict.fromkeys(chats, created.id)
        self.session = (await self._change("agent_start")).sessionId

    async def write(self, chat, *, mention=0.5):
        mentioned = chat == GROUP and self._fate.maybe(mention)
        text = self._witness.write(chat, "counterpart", wants_answer=mentioned or chat != GROUP)
        self._fate.note(chat, f"writes {text}{', with a mention' * mentioned}")
        self._platform.say(text, mentioned=mentioned)
        return text

    async def type_natively(self, chat):
        text = self._witness.write(chat, "operator")
        self._fate.note("operator", f"types {text} in the platform's own client")
        self._platform.say(text, origin=self._fate.pick(["person", "native"]))

    async def send(self, chat):
        text = self._witness.write(chat, "operator", parts=self._fate.pick([1, 1, 2]))
        if await self._ask("manual_send", **_at(chat), text=str(text), request_id=text.word):
            self._witness.acknowledge(text)

    async def prompt(self, chat):
        heard = self._witness.of(chat, "counterpart")
        if chat == GROUP and not any(text.is_acknowledged for text in heard):
            return  # Nothing on this platform would tell it from a direct chat.
        text = self._witness.write(chat, "prompter")
        if await self._change("session_prompt", **_at(chat), text=str(text)):
            self._witness.acknowledge(text)

    async def pause(self, chat):
        fate, silences = self._fate, self._witness.silences[chat]
        async with self._turns[chat]:
            duration, called = fate.pick([None, None, None, 4]), fate.tick()
            end = trio.current_time() + (duration or math.inf) - 1e-3  # Unix times are coarser.
            silences["a pause"] = min(silences.get("a pause", 0), end)
            if await self._change("handling_set", **_at(chat), paused=True, duration=duration):
                silences["a pause"] = end
                before = fate.tick() if trio.current_time() < end else called
                self._witness.void(chat, "a pause", before, "agent", "transmitter")
            await fate.linger(0, 0.01, 1, 6)
            if fate.maybe(0.6):
                silences["a pause"] = 0
                await self._change("handling_set", **_at(chat), paused=False)

    async def resolve(self, chat):
        async with self._turns[chat]:
            customer = await self._machine.call("customer_get", **_at(chat))
            if customer and (customer.flags or customer.paused):
                hand_over = self._fate.stormy and self._fate.maybe(0.5)
                self._witness.silences[chat]["a pause"] = 0
                self._witness.hand_overs[chat] += hand_over
                await self._change("handling_resolve", **_at(chat), hand_over=hand_over)
                self._witness.leave(chat, "counterpart")

    async def review(self, chat):
        """Judge the replies that await approval, and those in doubt."""
        for each in dict.fromkeys([chat, REVIEWED]):
            listing = await self._machine.call("outbox_list", **_at(each))
            for reply in listing.items if listing else ():
                if reply.awaits_approval:
                    await self._judge(each, reply)
                elif reply.state == "result-unknown" and self._fate.stormy:
                    await self._clear_doubt(each, reply)

    async def _judge(self, chat, reply):
        text, which = self._witness.text_of(reply.text), _at(chat, request_id=reply.request_id)
        if self._fate.stormy and self._fate.maybe(0.2):
            self._witness.left.update(text.answers)
            await self._change("reply_reject", **which)
        else:
            text.needs_approval = False
            await self._change("reply_approve", **which)

    async def _clear_doubt(self, chat, reply):
        async with self._turns[reply.text.split()[-1]]:
            which = _at(chat, request_id=reply.request_id)
            reply = await self._machine.call("manual_query", **which)
            listing = await self._machine.call("outbox_list", **_at(chat))
            is_retried = any(each.retry_of == reply.request_id for each in listing.items)
            if reply.state != "result-unknown" or is_retried:
                return
            part = reply.text.split()[len(reply.message_ids)]
            arrived = part in self._witness.arrived
            if self._fate.maybe(0.3):
                await self._ask("manual_confirm", **which)
            elif arrived or self._fate.maybe(0.5):
                self._witness.vouched.add(part)
                await self._change("reply_settle", **which, arrived=arrived)
            else:
                self._witness.text_of(reply.text).author = "operator"
                retry = {"request_id": f"retry-{self._fate.tick()}", "retry_of": reply.request_id}
                await self._ask("manual_retry", **_at(chat), **retry)

    async def hold(self, chat):
        cause, silences = f"hold {self._fate.tick()}", self._witness.silences[chat]
        self._fate.note("host", f"places {cause} on {chat}")
        hold, silences[cause] = self.holds.place(ACCOUNT, chat), math.inf
        await self._fate.linger(0.01, 1, 6)
        self._fate.note("host", f"clears {cause}")
        del silences[cause]
        hold.clear()

    async def pause_account(self, _):
        async with self._turns[ACCOUNT]:
            if await self._change("account_set", account=ACCOUNT, paused=True):
                self._silence_all(math.inf)
            await self._fate.linger(0, 1, 6)
            self._silence_all(0)
            await self._change("account_set", account=ACCOUNT, paused=False)

    def _silence_all(self, until):
        for chat in CHATS:
            self._witness.silences[chat]["the account's pause"] = until

    async def rebind(self, chat):
        async with self._turns[self._routes[chat]]:
            route, chats = await self._route_of(chat)
            target, called = (
                "annex" if route.workspace == "default" else "default",
                self._fate.tick(),
            )
            which = {"id": route.id, "revision": route.revision, "workspace": route.workspace}
            moved = await self._change("route_rebind", **which, to=target)
            self._fate.require(moved, NOTHING_LOST, "a route changed by itself")
            for each in chats:
                self._witness.void(each, "a rebind", called, "agent")

    async def disable_route(self, chat):
        async with self._turns[self._routes[chat]]:
            (route, chats), start = await self._route_of(chat), self._fate.tick()
            for enabled in (False, True):
                which = {"id": route.id, "revision": route.revision}
                route = await self._change("route_save", **which, enabled=enabled)
                await self._fate.linger(0, 0 if enabled else 3)
            self.unrouted += [(each, start, self._fate.tick()) for each in chats]

    async def _route_of(self, chat):
        routes = (await self._machine.call("route_list", account=ACCOUNT)).items
        [route] = [each for each in routes if each.id == self._routes[chat]]
        return route, [each for each in CHATS if self._routes[each] == route.id]

    async def transmit(self, _):
        text = self._witness.write(CONTACT, "transmitter", written=math.inf)
        contact = {"alias": ACCOUNT, "contact_ref": CONTACT, "sessionId": self.session}
        result = await self._change("transmit_message", **contact, text=str(text))
        if result and result.sent:
            self._fate.require(self._witness.has_arrived(text), NOTHING_LOST, f"{text} never left")

    async def direct_session(self, _):
        contact, session = {"alias": ACCOUNT, "contact_ref": CONTACT}, {"sessionId": self.session}
        match self._fate.chance.randrange(6):
            case 0:
                await self._change("agent_kill", **session)
                self._witness.leave(CONTACT, "prompter")
            case 1:
                await self._change("binding_delete", **contact)
            case 2 | 3:
                await self._change("binding_create", **contact, **session)
            case _:
                text = self._witness.write(CONTACT, "prompter")
                if await self._change("agent_prompt", **session, prompt=str(text)):
                    self._witness.acknowledge(text)

    async def _change(self, operation, **arguments):
        return await self._ask(operation, **arguments, operation_id=f"op-{self._fate.tick()}")

    async def _ask(self, operation, **arguments):
        hidden = ("account", "alias", "operation_id")
        shown = " ".join(f"{key}={value}" for key, value in arguments.items() if key not in hidden)
        self._fate.note("operator", f"calls {operation} {shown}")
        result = await self._machine.call(operation, **arguments)
        if result:
            self._fate.note("operator", f"has the answer to {operation} {shown}")
        return result


def _at(chat, **more):
    return {"account": ACCOUNT, "conversation": chat, **more}
