"""The runtime as one session's harness sees it: the `Host` that it is given."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from trilogue.agents.acp.host import Place, Recipe
from trilogue.agents.acp.session import HarnessSession, open_harness
from trilogue.agents.tool import Tool
from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.harnesses import Permission, PermissionOption, Standing
from trilogue.domain.secrets import Secret
from trilogue.storage import harnesses

from .context import ScopeContext, Services


@contextlib.asynccontextmanager
async def harnessed(
    context: ScopeContext, session: str, recipe: Recipe
) -> AsyncIterator[HarnessSession]:
    try:
        async with open_harness(recipe, _Host(context, session, recipe)) as agent:
            yield agent
    finally:
        context.services.gateway.lent.pop(session, None)


class _Host:
    def __init__(self, context: ScopeContext, session: str, recipe: Recipe) -> None:
        self._context, self._session = context, session
        self._services, self._store = context.services, context.services.store
        self.place = _place(context.services, session, recipe)
        self.standing = self._store.read(harnesses.standing, session)

    @property
    def is_stopping(self) -> bool:
        return self._context.account.draining

    async def remember(self, standing: Standing) -> None:
        await self._store.write(harnesses.save_standing, self._session, standing)
        self.standing = standing

    def unoffered(self) -> list[tuple[int, UserMessage]]:
        return self._store.read(harnesses.inputs, self._session, self.standing.offered)

    def lend(self, tools: Mapping[str, Tool]) -> None:
        self._services.gateway.lent[self._session] = tools

    async def ask(
        self, title: str, kind: str, arguments: str, options: Sequence[PermissionOption]
    ) -> str | None:
        scope, world = self._context.scope, self._services.world
        is_free = scope.account == SESSIONS
        request = Permission(
            id=world.new_id("perm"),
            sessionId=self._session,
            account=None if is_free else scope.account,
            conversation=None if is_free else scope.conversation,
            title=title,
            kind=kind,
            arguments=arguments,
            options=tuple(options),
            asked_at=world.now(),
        )
        await self._store.write(harnesses.ask, scope.id, request)
        try:
            while not (answer := self._store.read(harnesses.answer, request.id)):
                await self._services.outcomes.change_in(scope.id)
            return answer.optionId
        finally:
            with contextlib.suppress(StoreUnavailable):
                self._store.post(harnesses.withdraw, scope.id, self._session, request.id)

    async def prompt(self, text: str) -> None:
        await self._store.write(harnesses.wake, self._context.scope.id, self._session, text)


def _place(services: Services, session: str, recipe: Recipe) -> Place:
    root, cwd = services.data_dir / "harnesses" / recipe.name, recipe.preset.cwd
    given = services.credentials.get(f"{SESSIONS}/{session}") or {}
    return Place(
        home=root / "home",
        folder=(Path(cwd) if cwd else root / session).resolve(),
        owns_folder=not cwd,
        credentials={name: services.secrets.adopt(value) for name, value in given.items()},
        gateway_url=services.gateway.url,
        token=Secret(services.gateway.token(session)),
        secrets=services.secrets,
        wake_after=services.session_settings.wake_after,
    )
