"""Named children that restart one for one and stop in reverse order."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import final

import trio

from ._policy import RestartPolicy
from ._reports import Crash, Node
from ._tree import Branch, Child, open_branch

_DEFAULT_POLICY = RestartPolicy()


@asynccontextmanager
async def open_supervisor(
    name: str, *, on_crash: Callable[[Crash], None] | None = None
) -> AsyncIterator["Supervisor"]:
    """Supervise children for the length of a block.

    However the block is left, the children stop one by one, the last started first. An error of
    the block comes out bare. A child that escalates cancels the block, which raises `Escalated`.

    `on_crash` hears of every crash at or below this supervisor. It must not raise.
    """
    children: dict[str, _NamedChild] = {}
    async with open_branch(name, children.values, on_crash) as branch:
        supervisor = Supervisor(branch, children)
        try:
            yield supervisor
        finally:
            branch.closing = True
            with trio.CancelScope(shield=True):
                for child_name in reversed(list(children)):
                    await supervisor.stop(child_name)


@final
class Supervisor:
    """The handle that `open_supervisor` gives. Any task may use it."""

    def __init__(self, branch: Branch, children: dict[str, "_NamedChild"]) -> None:
        self._branch = branch
        self._children = children

    def start(
        self, name: str, run: Callable[[], Awaitable[None]], policy: RestartPolicy = _DEFAULT_POLICY
    ) -> None:
        """Run `run()` in a new task, and again whenever `policy` says so.

        A quarantined child of that name is replaced. Raises `ValueError` if the name is otherwise
        taken, and `RuntimeError` once the supervisor has begun to shut down.
        """
        if not callable(run):
            raise TypeError(f"run must be an async function, not a {type(run).__name__}")
        if self._branch.closing:
            raise RuntimeError(f"cannot start {name!r}: {self._branch.path} is shutting down")
        if name in self._children and not self._children[name].ended:
            raise ValueError(f"{self._branch.path} already has a child named {name!r}")
        self._children.pop(name, None)  # a replacement goes last in the start order
        child = self._children[name] = _NamedChild(self._branch, name, policy, run, self._children)
        self._branch.spawn(child)

    async def stop(self, name: str) -> None:
        """Cancel the child, if there is one, and wait until it has ended and its name is free.

        An error that it raises on the way out is ignored. Cancelling this call ends only the wait.
        """
        child = self._children.get(name)
        if child is None or child.ended:
            self._children.pop(name, None)
            await trio.lowlevel.checkpoint()
        else:
            child.cancel()
            await child.wait_ended()

    def __contains__(self, name: str) -> bool:
        """Whether the tree shows such a child, in any state."""
        return name in self._children

    def tree(self) -> Node:
        """A snapshot of this supervisor and everything below it."""
        return self._branch.node()


class _NamedChild(Child):
    __slots__ = ("_run", "_siblings")

    def __init__(
        self,
        branch: Branch,
        name: str,
        policy: RestartPolicy,
        run: Callable[[], Awaitable[None]],
        siblings: dict[str, "_NamedChild"],
    ) -> None:
        # The shield keeps an outside cancellation from stopping all the children at once.
        super().__init__(branch, name, policy, shield=True)
        self._run = run
        self._siblings = siblings

    def begin_run(self) -> Awaitable[None]:
        return self._run()

    def leave(self) -> None:
        if self.state == "stopped":
            del self._siblings[self.name]
