"""Actors by key: started on demand, retired when idle."""

import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, Protocol, TypeVar, final

import trio

from ._policy import Restart, RestartPolicy
from ._reports import Crash, Node
from ._tree import Branch, Child, open_branch


class Actor(Protocol):
    """What a registry hosts."""

    async def run(self) -> None: ...

    @property
    def idle(self) -> bool:
        """Whether cancelling `run` at this instant would lose nothing. It must not raise."""


K = TypeVar("K", bound=Hashable)
A = TypeVar("A", bound=Actor)

_DEFAULT_POLICY = RestartPolicy(restart=Restart.TRANSIENT, exhausted="quarantine")
_SWEEPS = 2  # per `idle_after`. Counting sweeps spares `summon` a look at the clock.


@final
class Registry(Generic[K, A]):
    """Hosts at most one running actor per key; each run gets a fresh `make(key)`.

    An idle actor retires 1 to 1.5 times `idle_after` seconds after it was last summoned.
    `on_crash` hears of the crashes of this registry's own actors. It must not raise.
    """

    def __init__(
        self,
        name: str,
        make: Callable[[K], A],
        *,
        policy: RestartPolicy = _DEFAULT_POLICY,
        idle_after: float,
        on_crash: Callable[[K, Crash], None] | None = None,
    ) -> None:
        if not idle_after > 0:
            raise ValueError(f"idle_after must be positive, not {idle_after}")
        self._name = name
        self._make = make
        self._policy = policy
        self._idle_after = idle_after
        self._on_crash = on_crash
        self._branch: Branch | None = None
        self._until_sweep = trio.CancelScope()
        self._live: dict[K, _Slot[K, A]] = {}  # running or in backoff
        self._retiring: dict[K, _Slot[K, A]] = {}  # cancelled, but not yet ended
        self._quarantined: dict[K, _Slot[K, A]] = {}

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Host the actors until cancelled, then stop them all at once and forget every key."""
        if self._branch is not None:
            raise RuntimeError(f"registry {self._name!r} is already running")
        try:
            async with open_branch(self._name, self._slots) as self._branch:
                try:
                    task_status.started()
                    while True:
                        with trio.CancelScope() as self._until_sweep:
                            self._plan_sweep()
                            await trio.sleep_forever()
                        self._sweep()
                finally:
                    self._branch.closing = True
                    for slot in list(self._live.values()):
                        self._retire(slot)
        finally:
            self._branch = None
            self._quarantined.clear()

    def summon(self, key: K) -> A | None:
        """The key's actor, started if need be. Hand it its work before your next `await`.

        None if the key is in backoff or quarantined, if `make` fails, or if `run` is not running.
        """
        slot = self._live.get(key)
        if slot is not None:
            slot.sweeps_unsummoned = 0
            return slot.actor
        if self._branch is None or self._branch.closing or key in self._quarantined:
            return None
        slot = self._live[key] = _Slot(self, self._branch, key)
        self._branch.spawn(slot)
        if len(self._live) == 1:
            self._plan_sweep()
        return slot.make_first_actor()

    def get(self, key: K) -> A | None:
        """The key's actor if it is live. This neither starts it nor delays its retirement."""
        slot = self._live.get(key)
        return None if slot is None else slot.actor

    def retire_if_idle(self, key: K) -> bool:
        """Retire the key's actor now, if it is idle, and say whether it was."""
        actor = self.get(key)
        if actor is None or not actor.idle or key in self._retiring:
            return False
        self._retire(self._live[key])
        return True

    def release(self, key: K) -> None:
        """Lift the key's quarantine, if any. The next summons starts it with a full budget."""
        self._quarantined.pop(key, None)

    def actors(self) -> list[A]:
        """The live actors, in the order in which their keys were first summoned."""
        return [slot.actor for slot in self._live.values() if slot.actor is not None]

    def __len__(self) -> int:
        """How many keys are running or in backoff."""
        return len(self._live)

    def tree(self) -> Node:
        """A snapshot of this registry and everything below it."""
        return Node(self._name, "stopped") if self._branch is None else self._branch.node()

    def _slots(self) -> Iterable[Child]:
        return (*self._retiring.values(), *self._live.values(), *self._quarantined.values())

    def _plan_sweep(self) -> None:
        wait = self._idle_after / _SWEEPS if self._live else math.inf
        self._until_sweep.deadline = trio.current_time() + wait

    def _sweep(self) -> None:
        for key, slot in list(self._live.items()):
            slot.sweeps_unsummoned += 1
            if slot.sweeps_unsummoned > _SWEEPS:
                self.retire_if_idle(key)

    def _retire(self, slot: "_Slot[K, A]") -> None:
        # One synchronous step: a summons reaches either an actor that stays, or a new one.
        del self._live[slot.key]
        self._retiring.setdefault(slot.key, slot)
        slot.cancel()

    def _forget(self, slot: "_Slot[K, A]") -> None:
        if self._retiring.get(slot.key) is slot:
            del self._retiring[slot.key]
        elif self._live.get(slot.key) is slot:
            del self._live[slot.key]
            if slot.state == "quarantined":
                self._quarantined[slot.key] = slot
            if not self._live:
                self._plan_sweep()


class _Slot(Child, Generic[K, A]):
    """One key's place in a registry, from its first summons to its retirement."""

    __slots__ = ("_make_error", "_registry", "_task", "actor", "key", "sweeps_unsummoned")

    def __init__(self, registry: Registry[K, A], branch: Branch, key: K) -> None:
        super().__init__(branch, str(key), registry._policy, shield=False)
        self.key = key
        self.actor: A | None = None
        self.sweeps_unsummoned = 0
        self._registry = registry
        self._make_error: Exception | None = None
        self._task: trio.lowlevel.Task | None = None

    def make_first_actor(self) -> A | None:
        try:
            self.actor = self._registry._make(self.key)
        except Exception as error:
            self._make_error = error  # for the slot's own task to crash with
        return self.actor

    def begin_run(self) -> Awaitable[None]:
        self._task = trio.lowlevel.current_task()
        predecessor = self._registry._retiring.get(self.key, self)
        return self._run() if predecessor is self else self._run_after(predecessor)

    async def _run_after(self, predecessor: Child) -> None:
        await predecessor.wait_ended()
        await self._run()

    def _run(self) -> Awaitable[None]:
        if self._make_error is not None:
            raise self._make_error
        if self.actor is None:
            self.actor = self._registry._make(self.key)
        return self.actor.run()

    def end_run(self, error: BaseException | None, started: float) -> float | None:
        self.actor = self._make_error = None
        return super().end_run(error, started)

    def leave(self) -> None:
        self.actor = self._task = None
        self._registry._forget(self)

    def report(self, crash: Crash) -> None:
        if self._registry._on_crash is not None:
            self._registry._on_crash(self.key, crash)
        super().report(crash)

    def child_nodes(self) -> Iterable[Node]:
        yield from super().child_nodes()
        if self._task is not None:
            supervised = [branch.nursery for branch in self.branches]
            plain = [nursery for nursery in self._task.child_nurseries if nursery not in supervised]
            for name in sorted(task.name for nursery in plain for task in nursery.child_tasks):
                yield Node(name, "running")
