"""Carries one scope's replies to its platform, one attempt at a time."""

import attrs
import msgspec
import trio

from trilogue.domain.accounts import Setup
from trilogue.domain.files import Album, File
from trilogue.domain.outbox import (
    CUT_OFF,
    Ending,
    Postponed,
    Reason,
    Reply,
    Withheld,
    settle,
    void_reason,
)
from trilogue.domain.scopes import Scope
from trilogue.domain.sends import Outcome, Outgoing, Retry, Sent, Unknown
from trilogue.storage import customers, messages, replies
from trilogue.storage.store import Store
from trilogue.storage.writes import sending
from trilogue.supervision import take_slot
from trilogue.transports.capabilities import Traits
from trilogue.transports.protocol import TransportError, describe_fault

from ..context import ScopeContext

_POSTPONED = Postponed()


def outgoing(store: Store, scope: Scope, setup: Setup, traits: Traits, reply: Reply) -> Outgoing:
    """A reply's current part as its transport sees it, but for the bytes of any files."""
    part = reply.current_part
    message = Outgoing(
        scope.conversation,
        scope.thread,
        part if isinstance(part, str) else "",
        reply.key,
        None if reply.message_ids else reply.reply_to,
        scope.kind,
        reply.markdown,
        handle=reply.handle,
    )
    if traits.recipient_error and scope.kind == "direct":
        route = setup.routes.get(("direct", scope.conversation))
        known = (route and route.peer_ids) or ()
        message.recipient = store.read(messages.recipient, scope.id, known)
    if traits.reply_window:
        message.heard_at = store.read(customers.heard_at, scope.id)
    return message


class Slot:
    """Room for one send, from before its attempt is granted until its first byte leaves."""

    __slots__ = ("_slots",)

    def __init__(self, slots: trio.Semaphore | None) -> None:
        self._slots = slots

    def __enter__(self) -> "Slot":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if self._slots:
            self._slots.release()
            self._slots = None


class Courier:
    __slots__ = ("_aborted", "_attempts", "_context")

    def __init__(self, context: ScopeContext) -> None:
        self._context = context
        self._aborted = False
        # There are two only if an echo settles the first while its request is still open.
        self._attempts: list[_Attempt] = []

    @property
    def carrying(self) -> bool:
        return bool(self._attempts)

    async def empty_lane(self) -> None:
        """Send the queued replies in order, for as long as one may leave."""
        context, store = self._context, self._context.services.store
        while True:
            with await self.reserve() as slot:
                reply = await store.write(sending.begin_next, context.scope.id, context.held)
                if reply is None:
                    return
                await self.carry(reply, slot)

    async def reserve(self) -> Slot:
        """Wait for a slot. Take one before any write that may grant an attempt."""
        if slots := self._context.account.send_slots:
            await take_slot(slots)
        return Slot(slots)

    async def carry(self, reply: Reply, slot: Slot) -> Reply:
        """Make the attempt that the store has granted. Returns the reply as that leaves it."""
        context, store = self._context, self._context.services.store
        attempt = _Attempt(context, reply, slot)
        if not self._aborted:
            self._attempts.append(attempt)
            await attempt.make()
            self._attempts.remove(attempt)
        # Not awaited, so that it is stored even if this task has been cancelled.
        store.post(sending.settle, attempt.reply, attempt.outcome, on_error=context.crash)
        if isinstance(attempt.outcome, Sent):
            sent = reply.copy()  # Nothing undoes a send, so there is no need to ask the store.
            settle(sent, attempt.outcome)
            return sent
        await store.flush()
        return store.read(replies.get, reply.id) or reply

    def recheck(self) -> None:
        """Stop a send in preparation if it may no longer leave, and the typing that heralds one."""
        for attempt in self._attempts:
            attempt.recheck()
        if typist := self._context.account.typist:
            typist.recheck(self._context.scope)

    def abort(self) -> None:
        """End every attempt now, because the scope's actor is ending."""
        self._aborted = True
        for attempt in self._attempts:
            attempt.stop(attempt.outcome)


class _Attempt:
    """`outcome` is at every instant what would be true if the attempt ended there."""

    __slots__ = ("_authorized", "_cancel", "_context", "_slot", "_stopped", "outcome", "reply")

    def __init__(self, context: ScopeContext, reply: Reply, slot: Slot) -> None:
        self.reply, self._slot = reply, slot
        self.outcome: Ending = _POSTPONED
        self._context = context
        # Shielded: if a turn's deadline could cut a send short, its outcome would be in doubt.
        self._cancel = trio.move_on_after(context.services.limits.send_timeout, shield=True)
        self._authorized = self._stopped = False

    async def make(self) -> None:
        self.recheck()
        if self._stopped:
            return
        outcome: Outcome | None = None
        fault = "The platform did not answer in time"
        try:
            with self._cancel:
                message, part = self._address(), self.reply.current_part
                if not (self._stopped or isinstance(part, str)):
                    message.files = await self._load(part)
                if not self._stopped:
                    outcome = await self._context.account.connection.send(message, self._authorize)
        except Exception as error:
            fault = describe_fault(error, self._context.services.secrets)
        if isinstance(outcome, Sent):
            self.outcome = outcome
        elif outcome and (self._authorized or not self._stopped):
            reason = self._context.services.secrets.redact(outcome.reason)
            self.outcome = attrs.evolve(outcome, reason=reason)
        elif not self._stopped:
            self.outcome = Unknown(fault) if self._authorized else Retry(fault)

    def _address(self) -> Outgoing:
        context, traits = self._context, self._context.account.traits
        message = outgoing(
            context.services.store, context.scope, context.account.setup, traits, self.reply
        )
        if traits.early_handles:
            message.keep = self._keep
        if traits.recipient_error and message.kind == "direct" and not message.recipient:
            self.stop(Withheld(traits.recipient_error))
        return message

    async def _load(self, album: Album) -> tuple[File, ...]:
        files = [await self._context.services.files.load(attachment) for attachment in album]
        if not all(files):
            self.stop(Withheld(Reason.EXPIRED))
        return tuple(filter(None, files))

    def _keep(self, handle: str) -> None:
        self.reply = msgspec.structs.replace(self.reply, handle=handle)
        self._context.services.store.post(sending.keep_handle, self.reply)

    def recheck(self) -> None:
        if self._authorized or self._stopped:
            return
        context, fence = self._context, self.reply.fence
        if reason := void_reason(fence, context.scope, context.account.setup):
            self.stop(Withheld(reason))
        elif fence and context.held:
            self.stop(_POSTPONED)
        elif fence and context.scope.unattributed_from and not self.reply.in_doubt:
            # No byte has left, so a message from our own account is not this reply's echo.
            self.stop(_POSTPONED)

    async def _authorize(self) -> None:
        context, reply = self._context, self.reply
        if reply.fence and (controller := reply.fence.controller):
            policies = context.services.policies
            if not await policies.ask(controller, lambda p: p.may_send(context.chat, reply.text)):
                self.stop(Withheld(Reason.POLICY_REFUSED))
        self.recheck()
        if self._stopped or self._cancel.cancel_called:
            raise TransportError("The send was not authorized")
        self._slot.release()
        self._authorized = True
        self.outcome = CUT_OFF

    def stop(self, outcome: Ending) -> None:
        self.outcome, self._stopped = outcome, True
        self._cancel.cancel()
