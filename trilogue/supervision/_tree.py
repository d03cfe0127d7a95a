"""The machinery under both supervisors and registries.

The tree alternates two kinds of node. A `Branch` is a nursery of children. A `Child` is one task
that runs an actor again and again, as its policy says; the actor may open further branches.
"""

import contextvars
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

import trio

from ._nursery import innermost, open_plain_nursery
from ._policy import History, RestartPolicy, decide
from ._reports import Crash, Escalated, Node, State, UnexpectedReturn

_current_child: contextvars.ContextVar["Child"] = contextvars.ContextVar("supervised child")
_CLEAN_HISTORY = History()


class Branch:
    """A running supervisor or registry, attached to the actor that opened it, if any."""

    def __init__(
        self,
        name: str,
        nursery: trio.Nursery,
        children: Callable[[], Iterable["Child"]],
        on_crash: Callable[[Crash], None] | None,
    ) -> None:
        self.name = name
        self.nursery = nursery
        self.parent = _current_child.get(None)
        self.closing = False
        self.escalation: Escalated | None = None
        self._children = children
        self._on_crash = on_crash
        self._context = contextvars.copy_context()

    @property
    def path(self) -> str:
        if self.parent is None:
            return self.name
        if self.parent.name == self.name:
            return self.parent.path
        return f"{self.parent.path}/{self.name}"

    def spawn(self, child: "Child") -> None:
        # An actor outlives the call that starts it, so it must not inherit that caller's context.
        self._context.run(lambda: self.nursery.start_soon(child.live, name=child.name))

    def escalate(self, path: str, error: BaseException) -> None:
        self.closing = True
        self.escalation = Escalated(path)
        self.escalation.__cause__ = error
        self.nursery.cancel_scope.cancel()

    def report(self, crash: Crash) -> None:
        if self._on_crash is not None:
            self._on_crash(crash)
        if self.parent is not None:
            self.parent.branch.report(crash)

    def node(self) -> Node:
        children = tuple(child.node() for child in self._children())
        state: State = "running" if not self.closing else "stopping" if children else "stopped"
        return Node(self.name, state, children=children)


@asynccontextmanager
async def open_branch(
    name: str,
    children: Callable[[], Iterable["Child"]],
    on_crash: Callable[[Crash], None] | None = None,
) -> AsyncIterator[Branch]:
    """Keep a branch in the tree for the length of a block, which must stop its children."""
    branch = None
    try:
        async with open_plain_nursery() as nursery:
            branch = Branch(name, nursery, children, on_crash)
            if branch.parent is not None:
                branch.parent.branches += (branch,)
            yield branch
    finally:
        if branch is not None:
            if branch.parent is not None:
                branch.parent.branches = tuple(b for b in branch.parent.branches if b is not branch)
            if branch.escalation is not None:
                # An error of the block is most likely a consequence. It stays as the __context__.
                raise branch.escalation


class Child(ABC):
    """One actor's place in the tree. It has one task and one cancel scope for all its runs."""

    __slots__ = (
        "_ended",
        "_history",
        "_last_error",
        "_policy",
        "_restarts",
        "_scope",
        "branch",
        "branches",
        "name",
        "state",
    )

    def __init__(self, branch: Branch, name: str, policy: RestartPolicy, *, shield: bool) -> None:
        self.branch = branch
        self.name = name
        self.state: State = "running"
        self.branches: tuple[Branch, ...] = ()
        self._policy = policy
        self._scope = trio.CancelScope(shield=shield)
        self._history = _CLEAN_HISTORY
        self._restarts = 0
        self._last_error: str | None = None
        self._ended: trio.Event | None = None

    @abstractmethod
    def begin_run(self) -> Awaitable[None]:
        """Start one run of the actor."""

    @abstractmethod
    def leave(self) -> None:
        """Update the owner's table: the state has become "stopped" or "quarantined"."""

    @property
    def path(self) -> str:
        return f"{self.branch.path}/{self.name}"

    @property
    def ended(self) -> bool:
        return self.state in ("stopped", "quarantined")

    def cancel(self) -> None:
        self.state = "stopping"
        self._scope.cancel()

    async def wait_ended(self) -> None:
        if not self.ended:
            if self._ended is None:
                self._ended = trio.Event()
            await self._ended.wait()

    async def live(self) -> None:
        _current_child.set(self)
        try:
            with self._scope:
                while True:
                    started = trio.current_time()
                    try:
                        await self.begin_run()
                    except* Exception as errors:  # Cancelled and KeyboardInterrupt travel on
                        delay = self.end_run(innermost(errors), started)
                    else:
                        delay = self.end_run(None, started)
                    if delay is None:
                        return
                    await trio.sleep(delay)
                    if self.branch.closing:
                        return
                    self._restarts += 1
                    self.state = "running"
        finally:
            self._end("stopped")

    def end_run(self, error: BaseException | None, started: float) -> float | None:
        """Act on the end of a run. Return the delay before the next, or None if there is none."""
        if trio.current_effective_deadline() == -math.inf:
            return None  # it was told to stop, and how it did so makes no difference

        crashed, now = error is not None, trio.current_time()
        verdict = decide(self._policy, self._history, crashed=crashed, started=started, now=now)
        if error is None:
            if verdict.decision == "stop":
                return None
            error = UnexpectedReturn(f"{self.path} is permanent, but returned")
        decision = "stop" if self.branch.closing else verdict.decision
        self._history = verdict.history
        self._last_error = type(error).__name__

        # Hooks come last, so that they see the tree as the decision left it.
        if decision == "restart":
            self.state = "backoff"
        else:
            self._end("quarantined" if decision == "quarantine" else "stopped")
        if decision == "escalate":
            self.branch.escalate(self.path, error)
        self.report(Crash(self.path, error, self._restarts, decision))
        return verdict.delay if decision == "restart" else None

    def report(self, crash: Crash) -> None:
        self.branch.report(crash)

    def node(self) -> Node:
        children = tuple(self.child_nodes())
        return Node(self.name, self.state, self._restarts, self._last_error, children)

    def child_nodes(self) -> Iterable[Node]:
        for branch in self.branches:
            # A branch named after its actor is that actor, not a level of its own.
            node = branch.node()
            yield from node.children if branch.name == self.name else (node,)

    def _end(self, state: State) -> None:
        if not self.ended:
            self.state = state
            self.leave()
            if self._ended is not None:
                self._ended.set()
