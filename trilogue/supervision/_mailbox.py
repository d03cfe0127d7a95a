"""A bounded queue with one receiver."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar, final

import trio
from trio.lowlevel import Abort, Task, current_task, reschedule, wait_task_rescheduled

T = TypeVar("T")


@final
class Mailbox(Generic[T]):
    """Holds up to `capacity` items for one receiver.

    An item stays in the mailbox until the very step in which `receive` returns it. So `len` never
    misses one in transit, and `Mailbox[None](1)` folds any burst of offers into one wake-up.
    """

    __slots__ = ("_capacity", "_items", "_parked_receiver", "_receiving", "_senders")

    def __init__(self, capacity: int) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self._capacity = capacity
        self._receiving = False
        self._parked_receiver: Task | None = None
        # Made when needed: most mailboxes are empty, and an empty deque takes over 600 bytes.
        self._items: deque[T] | None = None
        self._senders: OrderedDict[Task, T] | None = None

    def __len__(self) -> int:
        return 0 if self._items is None else len(self._items)

    def offer(self, item: T) -> bool:
        """Add the item if there is room, and say whether there was."""
        if self._items is None:
            self._items = deque()
        elif len(self._items) >= self._capacity:
            return False
        self._items.append(item)
        if self._parked_receiver is not None:
            reschedule(self._parked_receiver)
            self._parked_receiver = None
        return True

    async def send(self, item: T) -> None:
        """Add the item, waiting in line for room. If this is cancelled, nothing was added."""
        await trio.lowlevel.checkpoint_if_cancelled()
        if self.offer(item):
            await trio.lowlevel.cancel_shielded_checkpoint()
            return
        task = current_task()
        senders = self._senders = self._senders or OrderedDict()
        senders[task] = item

        def leave_line(_: object) -> Abort:
            del senders[task]
            return Abort.SUCCEEDED

        await wait_task_rescheduled(leave_line)

    async def receive(self) -> T:
        """Take the oldest item, waiting for one. If this is cancelled, nothing was taken.

        Raises `trio.BusyResourceError` if another task is receiving.
        """
        if self._receiving:
            raise trio.BusyResourceError("another task is receiving from this mailbox")
        self._receiving = True
        try:
            if self._items is None:
                self._parked_receiver = current_task()
                await wait_task_rescheduled(self._unpark_receiver)
            else:
                await trio.lowlevel.checkpoint()
        finally:
            self._receiving = False

        assert self._items
        item = self._items.popleft()
        if self._senders:
            # The room goes straight to the first in line, so no later offer can overtake it.
            sender, waiting_item = self._senders.popitem(last=False)
            self._items.append(waiting_item)
            reschedule(sender)
        elif not self._items:
            self._items = self._senders = None
        return item

    def _unpark_receiver(self, _: object) -> Abort:
        self._parked_receiver = None
        return Abort.SUCCEEDED
