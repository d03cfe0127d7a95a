"""Shows that an account is typing while a reply is owed. Failures are ignored."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable

import attrs
import trio

from trilogue.domain.scopes import Scope
from trilogue.storage import messages
from trilogue.storage.store import Store
from trilogue.supervision import Mailbox, Timers
from trilogue.transports.capabilities import ShowsTyping, traits_of

_TYPING_DELAY = 0.3  # A turn that is quicker than this costs the platform no call.
_TYPING_GAP = 0.1  # Between any two calls of one account.


@attrs.define
class _Turn:
    scope: Scope
    is_answering: Callable[[], bool]
    call: trio.CancelScope | None = None


class Typist:
    """Chats take turns, at a pace that leaves the platform's rate limit to the replies."""

    def __init__(self, connection: ShowsTyping, store: Store, now: Callable[[], float]) -> None:
        self._connection, self._store, self._now = connection, store, now
        self._timers = Timers(self._note_due, now)
        self._turns: dict[int, _Turn] = {}
        self._due: OrderedDict[int, None] = OrderedDict()
        self._bell: Mailbox[None] = Mailbox(1)

    def start(self, scope: Scope, is_answering: Callable[[], bool]) -> None:
        self._turns[scope.id] = _Turn(scope, is_answering)
        self._timers.set(scope.id, self._now() + _TYPING_DELAY)

    def stop(self, scope: Scope, is_answering: Callable[[], bool]) -> None:
        turn = self._turns.get(scope.id)
        if turn and turn.is_answering == is_answering:
            del self._turns[scope.id]
            self._due.pop(scope.id, None)
            self._timers.cancel(scope.id)
            if turn.call:  # Arriving after the reply, it would promise another.
                turn.call.cancel()

    def recheck(self, scope: Scope) -> None:
        """End a call under way, if no answer is coming after all."""
        turn = self._turns.get(scope.id)
        if turn and turn.call and not turn.is_answering():
            turn.call.cancel()

    async def run(self) -> None:
        period = traits_of(self._connection).typing_period
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._timers.run)
            while True:
                while not self._due:
                    await self._bell.receive()
                turn = self._turns[self._due.popitem(last=False)[0]]
                self._timers.set(turn.scope.id, self._now() + period)
                if turn.is_answering():
                    nursery.start_soon(self._show, turn, period)
                    await trio.sleep(_TYPING_GAP)

    def _note_due(self, scope_id: int) -> None:
        self._due[scope_id] = None
        self._bell.offer(None)

    async def _show(self, turn: _Turn, period: float) -> None:
        scope = turn.scope
        if not turn.is_answering():  # A pause may have come since this task was started.
            return
        with contextlib.suppress(Exception), trio.move_on_after(period) as turn.call:
            recent = self._store.read(messages.latest_live, scope.id, messages.LAST, 10)
            theirs = [message.id for message in recent if message.sender.kind == "external"]
            await self._connection.show_typing(scope.conversation, scope.thread, theirs[-1])
