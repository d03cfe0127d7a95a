"""Policies: a host's say over each admission and each automated send on a route."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Protocol

import structlog
import trio

from trilogue.domain.messages import Chat, Message
from trilogue.domain.secrets import Secrets

_log = structlog.get_logger("trilogue")

_TIMEOUT = 10.0


class Policy(Protocol):
    """Named by a route's `controller`. Only `True` allows; an error or a long silence refuses."""

    async def may_admit(self, chat: Chat, messages: Sequence[Message]) -> bool: ...

    async def may_send(self, chat: Chat, text: str) -> bool: ...


class Policies:
    def __init__(self, policies: Mapping[str, Policy], secrets: Secrets) -> None:
        self._policies = policies
        self._secrets = secrets

    async def ask(self, name: str, question: Callable[[Policy], Awaitable[bool]]) -> bool | None:
        """The policy's verdict, or `None` if it is missing or could not give one."""
        if name not in self._policies:
            return None
        try:
            with trio.fail_after(_TIMEOUT):
                return await question(self._policies[name]) is True
        except Exception as error:
            _log.error("policy failed", policy=name, **self._secrets.describe(error))
            return None
