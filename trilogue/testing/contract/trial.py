"""One run of the real runtime, with one account on the platform under test."""

import contextlib
import functools
import inspect
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import pytest
import trio
import trio.testing
from starlette.types import Receive, Scope, Send

import trilogue
from trilogue.domain.messages import Message
from trilogue.domain.outbox import Delivery
from trilogue.domain.settings import World
from trilogue.domain.views import AccountStatus
from trilogue.supervision import open_plain_nursery

from .adapter import Adapter, Feature
from .disk import Disk
from .network import Network
from .records import captured_logs
from .server import serve
from .tap import Tap

ACCOUNT = "shop"
_PATIENCE = 60.0  # Real seconds.
_MOST_JUMPS = 240  # Of a second each. A signature may be stale after 300.


class Trial:
    """The agent answers each message with "re: " and its text, unless `answers` has another."""

    runtime: trilogue.Runtime
    tap: Tap

    def __init__(self, adapter: Adapter, folder: Path, clock: trio.testing.MockClock) -> None:
        self.adapter = adapter
        self.data_dir = folder / "data"
        self.disk = Disk()
        self.answers: dict[str, str | None] = {}
        self.heard: list[Message] = []
        """What the agent has been given."""
        self.scope: dict[str, Any] = {}
        """Names the conversation to an operation, once the agent has heard of it."""
        self.logs: list[object] = []
        self._folder, self._clock, self._jumped = folder, clock, 0.0
        self._account: trilogue.Account

    @contextlib.asynccontextmanager
    async def platform(self) -> AsyncIterator[None]:
        adapter = self.adapter
        async with contextlib.AsyncExitStack() as stack:
            self.logs = stack.enter_context(captured_logs())
            public_url = await stack.enter_async_context(serve(self._take_push))
            (folder := self._folder / "fake").mkdir()
            adapter.network = Network(stack, folder, f"{public_url}/inbound/{ACCOUNT}")
            options = dict(await adapter.start(adapter.network))
            options |= {f"{name}_env": name.upper() for name in adapter.secrets}
            self.tap = Tap(adapter.transport)
            self._account = trilogue.Account(adapter.transport.platform, **options)
            yield

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        adapter, kind = self.adapter, self.adapter.kind
        environ = {name.upper(): value for name, value in adapter.secrets.items()}
        environ |= adapter.environ
        every_n = 1 if kind == "group" else None
        async with trilogue.open_runtime(
            self.data_dir,
            accounts={ACCOUNT: self._account},
            routes=[trilogue.Route(account=ACCOUNT, kind=kind, preset="echo", every_n=every_n)],
            presets={"echo": trilogue.Preset(agent=self._answer)},
            mcp_servers={ACCOUNT: adapter.server} if adapter.server else {},
            transports=[self.tap.transport],
            limits=trilogue.Limits(drain_timeout=0.1),
            world=World(now=self._now, environ=environ, threads=False, vfs=self.disk.name),
        ) as self.runtime:
            await self.runtime.mcp_imported_tool_list()  # It waits for any server to start.
            await self._listener_is("running")
            yield

    def _now(self) -> float:
        return time.time() + self._jumped

    async def _answer(self, turn: trilogue.Turn) -> None:
        chat = turn.chat
        self.scope = {"account": ACCOUNT, "conversation": chat.conversation, "thread": chat.thread}
        self.heard += turn.messages
        for message in turn.messages:
            answer = self.answers.get(message.text, f"re: {message.text}")
            if answer and message.sender.kind == "external" and not message.media:
                await turn.send(answer)

    async def _take_push(self, scope: Scope, receive: Receive, send: Send) -> None:
        await trilogue.inbound_app(self.runtime)(scope, receive, send)

    async def _listener_is(self, state: str) -> None:
        async def is_so() -> bool:
            return (await self.status()).listener.state == state

        await self.until(f"the listener to be {state}", is_so)

    @property
    def texts(self) -> list[str]:
        return [message.text for message in self.heard]

    def need(self, feature: Feature) -> None:
        if reason := self.adapter.lacks.get(feature):
            pytest.skip(f"No {feature}: {reason}")

    async def say(self, text: str) -> None:
        await done(self.adapter.deliver(self.adapter.compose(text)))

    async def converse(self, text: str) -> None:
        """Have the counterpart write, and wait until the answer has arrived and is settled."""
        await self.say(text)
        await self.answered(text)

    async def answered(self, text: str) -> None:
        answer = f"re: {text}"
        await self.until(f"the answer to {text!r}", lambda: answer in self.adapter.received())
        await self.settled(answer)

    async def send(self, text: str, **more: Any) -> Delivery:
        """Send as the operator, and wait for the outcome."""
        request = {**self.scope, "text": text, **more}
        async with open_plain_nursery() as nursery:
            nursery.start_soon(self.runtime.call, "manual_send", request)
            return await self.settled(text)

    async def set_connected(self, connected: bool) -> None:
        await self.runtime.account_set(account=ACCOUNT, connected=connected)
        await self._listener_is("running" if connected else "stopped")
        await self.rest()

    async def settled(self, text: str) -> Delivery:
        async def find() -> list[Delivery]:
            outbox = (await self.runtime.outbox_list(**self.scope)).items if self.scope else []
            open_states = ("pending", "dispatching")
            return [each for each in outbox if each.text == text and each.state not in open_states]

        await self.until(f"an outcome for {text[:40]!r}", find)
        return (await find())[0]

    async def status(self) -> AccountStatus:
        [status] = (await self.runtime.account_list()).items
        return status

    async def until(self, what: str, condition: Callable[[], Any]) -> None:
        """Wait for something, and skip ahead in time whenever all that happens is waiting."""
        __tracebackhide__ = True
        deadline, rounds = time.monotonic() + _PATIENCE, 0
        while not await done(condition()):
            if time.monotonic() > deadline or rounds > 2 * _MOST_JUMPS:
                listener = (await self.status()).listener
                raise AssertionError(
                    f"Waited in vain for {what}. The listener is {listener.state}"
                    f" ({listener.reason}). Last outcomes: {self.tap.said[-3:]}"
                )
            await self.rest()
            if not self.tap.is_busy:
                rounds += 1
                if rounds <= _MOST_JUMPS:  # The later rounds are for a fake on a busy machine.
                    self.jump(1)

    def jump(self, seconds: float) -> None:
        self._clock.jump(seconds)
        self._jumped += seconds

    async def let_pass(self, seconds: float) -> None:
        end = trio.current_time() + seconds
        await self.until("time to pass", lambda: trio.current_time() >= end)

    async def rest(self) -> None:
        """Let whatever is on its way arrive."""
        with trio.move_on_after(10):  # A transport that spins must not hang the check.
            await trio.testing.wait_all_tasks_blocked(self.adapter.lag)


async def done(result: Any) -> Any:
    """The result of a call that may have been async."""
    return await result if inspect.isawaitable(result) else result


def check(body: Callable[[Any, Trial], Awaitable[None]]) -> Callable[[Any], None]:
    """Make a test of a coroutine that is given a running trial. It brings its own event loop."""

    async def run(suite: Any, folder: Path, clock: trio.testing.MockClock) -> None:
        trial = Trial(suite.adapter(), folder, clock)
        async with trial.platform(), trial.running():
            try:
                return await body(suite, trial)
            except AssertionError as error:
                failure = error
        raise failure  # Out here, so that its traceback is not buried in those of the blocks.

    def test(self: Any) -> None:
        clock = trio.testing.MockClock(rate=1)
        with tempfile.TemporaryDirectory() as folder:
            trio.run(run, self, Path(folder), clock, clock=clock)

    functools.update_wrapper(test, body)
    del test.__wrapped__  # type: ignore[attr-defined]  # Or pytest would look for a fixture.
    return test
