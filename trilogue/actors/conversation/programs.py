"""Hosts an agent that runs a program for each session: a harness, or a browser."""

import contextlib
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import attrs
import trio

from trilogue.agents.acp.host import Place, Recipe
from trilogue.agents.acp.session import HarnessSession
from trilogue.agents.browser import BrowserSession, Surfer
from trilogue.agents.tools import Tool
from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.harnesses import Permission, PermissionOption, Standing
from trilogue.domain.secrets import Secret
from trilogue.domain.spawning import auth_key
from trilogue.storage import free_sessions, harnesses
from trilogue.storage.folder import harness_cwd, harness_home
from trilogue.supervision import run_blocking

from ..context import ScopeContext, Services

Hosted = HarnessSession | BrowserSession


@contextlib.asynccontextmanager
async def harnessed(
    context: ScopeContext, session: str, recipe: Recipe | Surfer
) -> AsyncIterator[Hosted]:
    """The program starts with the first turn, and ends with the block."""
    services = context.services
    async with _minding_home(services, session, recipe), trio.open_nursery() as nursery:
        try:
            if isinstance(recipe, Recipe):
                host = _Host(context, session, recipe)
                if host.standing.id and not (
                    "HOME" in recipe.harness.env or host.place.home.exists()
                ):
                    # Its log went with its home, and not all harnesses survive loading a lost one.
                    await host.remember(attrs.evolve(host.standing, id=""))
                yield HarnessSession(recipe, host, nursery)
            else:
                program, slots = services.session_settings.browser_command, services.roster.slots
                yield BrowserSession(recipe, program, slots, _limit(services, session), nursery)
        finally:
            services.gateway.lent.pop(session, None)
            nursery.cancel_scope.cancel()


async def delete_home(services: Services, harness: str, session: str) -> None:
    """A harness may cache there, in any form, the credentials that it was given."""
    home = harness_home(services.data_dir, harness, session)
    with trio.CancelScope(shield=True):
        await run_blocking(services.world.threads, lambda: shutil.rmtree(home, ignore_errors=True))


@contextlib.asynccontextmanager
async def _minding_home(
    services: Services, session: str, recipe: Recipe | Surfer
) -> AsyncIterator[None]:
    """A kill deletes the home at once, but the program can write there until it has ended."""
    given = services.credentials.get(auth_key(session))
    try:
        yield
    finally:
        if (
            given
            and isinstance(recipe, Recipe)
            and given != services.credentials.get(auth_key(session))
        ):
            await delete_home(services, recipe.name, session)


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
    data_dir, cwd = services.data_dir, recipe.preset.cwd
    given = services.credentials.get(auth_key(session)) or {}
    return Place(
        home=harness_home(data_dir, recipe.name, session),
        folder=Path(cwd).resolve() if cwd else harness_cwd(data_dir, recipe.name, session),
        owns_folder=not cwd,
        credentials={name: services.secrets.adopt(value) for name, value in given.items()},
        gateway_url=services.gateway.url,
        token=Secret(services.gateway.token(session)),
        secrets=services.secrets,
        wake_after=services.session_settings.wake_after,
        browser_command=services.session_settings.browser_command,
        slots=services.roster.slots,
        slot_limit=_limit(services, session),
    )


def _limit(services: Services, session: str) -> int:
    """Each level gets one more, or parents that wait for their children could shut them out."""
    free = services.store.read(free_sessions.get, session)
    return services.session_settings.max_programs + (free.depth if free else 0)
