"""Carries one scope's replies to its platform, one attempt at a time."""

from collections.abc import Callable

import trio

from trilogue.domain.outbox import Reason, Reply, Withheld, void_reason
from trilogue.domain.sends import Outcome, Outgoing, Retry, Sent, Unknown
from trilogue.storage.writes import sending
from trilogue.transports.protocol import TransportError, describe_fault

from .context import ScopeContext

_POSTPONED = Retry("It was put off before it left", delay=0)


class Courier:
    __slots__ = ("_attempt", "_context", "_on_idle", "_runs", "nursery")

    nursery: trio.Nursery

    def __init__(self, context: ScopeContext, on_idle: Callable[[], None]) -> None:
        self._context = context
        self._on_idle = on_idle
        self._attempt: _Attempt | None = None
        self._runs = 0  # Two for a moment, when a reply is begun as the last one's task ends.

    @property
    def busy(self) -> bool:
        return self._runs > 0

    def start(self, begun: Reply | None = None) -> None:
        """Send an attempt that has been granted, or else ask for one. Then go on down the lane."""
        self._runs += 1
        self.nursery.start_soon(self._run, begun, name="courier")

    def recheck(self) -> None:
        """Stop a send in preparation if it may no longer leave."""
        if self._attempt:
            self._attempt.recheck()

    async def _run(self, reply: Reply | None) -> None:
        context, store = self._context, self._context.services.store
        reply = reply or await store.write(sending.begin_next, context.scope.id, context.held)
        while reply:
            attempt = self._attempt = _Attempt(context, reply)
            try:
                await attempt.make()
                reply = await store.write(sending.settle, reply, attempt.outcome, not context.held)
            except trio.Cancelled:
                store.post(sending.settle, attempt.reply, attempt.outcome, False)
                raise
            finally:
                if self._attempt is attempt:
                    self._attempt = None
        self._runs -= 1
        self._on_idle()


class _Attempt:
    """`outcome` is at every instant what would be true if the attempt ended there."""

    __slots__ = ("_authorized", "_cancel", "_context", "_stopped", "outcome", "reply")

    def __init__(self, context: ScopeContext, reply: Reply) -> None:
        self.reply = reply
        self.outcome: Outcome | Withheld = _POSTPONED
        self._context = context
        self._cancel = trio.move_on_after(context.services.limits.send_timeout)
        self._authorized = self._stopped = False

    async def make(self) -> None:
        scope, reply = self._context.scope, self.reply
        quoted = None if reply.message_ids else reply.reply_to
        message = Outgoing(scope.conversation, scope.thread, reply.current_part, reply.key, quoted)
        self.recheck()
        if self._stopped:
            return
        outcome: Outcome | None = None
        fault = "The platform did not answer in time"
        try:
            with self._cancel:
                outcome = await self._context.account.connection.send(message, self._authorize)
        except Exception as error:
            fault = describe_fault(error, self._context.services.secrets)
        if isinstance(outcome, Sent) or (outcome and not self._stopped):
            self.outcome = outcome
        elif not self._stopped:
            self.outcome = Unknown(fault) if self._authorized else Retry(fault)

    def recheck(self) -> None:
        if self._authorized or self._stopped:
            return
        context, fence = self._context, self.reply.fence
        if reason := void_reason(fence, context.scope, context.account.setup):
            self._stop(Withheld(reason))
        elif fence and context.held:
            self._stop(_POSTPONED)

    async def _authorize(self) -> None:
        context, reply = self._context, self.reply
        if reply.fence and (controller := reply.fence.controller):
            policies = context.services.policies
            if not await policies.ask(controller, lambda p: p.may_send(context.chat, reply.text)):
                self._stop(Withheld(Reason.POLICY_REFUSED))
        await trio.lowlevel.checkpoint_if_cancelled()
        self.recheck()
        if self._stopped:
            raise TransportError("The send was not authorized")
        self._authorized = True
        self.outcome = Unknown("The runtime stopped during the send")

    def _stop(self, outcome: Outcome | Withheld) -> None:
        self.outcome, self._stopped = outcome, True
        self._cancel.cancel()
