"""Interactive logins that are under way. They live in memory, and end with the runtime."""

from collections.abc import Mapping
from typing import Any

import attrs
import trio

from trilogue.domain.discovery import Login, LoginPrompt
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.transports.capabilities import LogsIn
from trilogue.transports.protocol import describe_fault

_MOST_AT_ONCE = 4
_MOST_REMEMBERED = 100
_MINUTES = 15
_PROMPT_WAIT = 10.0


class _Attempt:
    def __init__(self, login_id: str) -> None:
        self.login = Login(login_id=login_id, state="starting")
        self.scope = trio.CancelScope()
        self.begun, self.ended = trio.Event(), trio.Event()

    async def run(self, transport: LogsIn, options: Mapping[str, Any]) -> None:
        login_id = self.login.login_id
        end = Login(login_id=login_id, state="cancelled")
        try:
            with self.scope:
                reason = await self._failure(transport, options)
                end = attrs.evolve(end, state="failed" if reason else "succeeded", reason=reason)
        finally:
            self.login = end
            self.begun.set()
            self.ended.set()

    async def _failure(self, transport: LogsIn, options: Mapping[str, Any]) -> str | None:
        try:
            with trio.move_on_after(_MINUTES * 60):
                await transport.log_in(options, self._show)
                return None
        except TrilogueError as error:  # The options are wrong.
            return error.message
        except Exception as error:
            return describe_fault(error, Secrets({}))
        return f"Nobody finished the login within {_MINUTES} minutes"

    def _show(self, prompt: LoginPrompt) -> None:
        self.login = attrs.evolve(self.login, state="waiting", prompt=prompt)
        self.begun.set()


class Logins:
    def __init__(self, world: World) -> None:
        self._world = world
        self._attempts: dict[str, _Attempt] = {}
        self._nursery: trio.Nursery | None = None
        self._started = trio.Event()

    async def run(self) -> None:
        async with trio.open_nursery() as self._nursery:
            self._started.set()
            try:
                await trio.sleep_forever()
            finally:
                self._nursery = None

    async def start(self, transport: LogsIn, options: Mapping[str, Any]) -> Login:
        """Begin a login, and wait briefly for its prompt, to spare the caller a second call."""
        await self._started.wait()
        if self._nursery is None:
            raise TrilogueError(Code.RUNTIME_FAILED, "The runtime has stopped.")
        over = [name for name, attempt in self._attempts.items() if attempt.ended.is_set()]
        if len(self._attempts) - len(over) >= _MOST_AT_ONCE:
            problem = f"{_MOST_AT_ONCE} logins are under way already: finish or cancel one."
            raise TrilogueError(Code.TOO_MANY, problem)
        if len(over) >= _MOST_REMEMBERED:
            del self._attempts[over[0]]
        login_id = self._world.new_id("login")
        attempt = self._attempts[login_id] = _Attempt(login_id)
        self._nursery.start_soon(attempt.run, transport, options)
        with trio.move_on_after(_PROMPT_WAIT):
            await attempt.begun.wait()
        return attempt.login

    def status(self, login_id: str) -> Login:
        return self._find(login_id).login

    async def cancel(self, login_id: str) -> Login:
        """Return once it has ended. One that had ended already keeps its result."""
        attempt = self._find(login_id)
        attempt.scope.cancel()
        await attempt.ended.wait()
        return attempt.login

    def _find(self, login_id: str) -> _Attempt:
        if login_id not in self._attempts:
            problem = f"There is no login {login_id!r}. None outlives a restart: start another."
            raise TrilogueError(Code.LOGIN_NOT_FOUND, problem)
        return self._attempts[login_id]
