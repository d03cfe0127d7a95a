"""Changes to the credentials file, for accounts, endpoints, imported servers and sessions."""

import contextlib
from collections.abc import AsyncIterator, Mapping

import trio

from trilogue.domain.errors import TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.storage.credentials import Credentials
from trilogue.supervision import run_blocking


class Keyring:
    """A secret is filed before the row that needs it is stored, so no crash leaves a row bare."""

    def __init__(self, credentials: Credentials, known: Secrets, world: World) -> None:
        self._credentials, self._known, self._world = credentials, known, world
        self._writing = trio.Lock()
        for value in credentials.values():  # They are to be redacted even before their first use.
            known.adopt(value)

    def get(self, key: str) -> Mapping[str, str]:
        return self._credentials.get(key) or {}

    async def file(self, key: str, secrets: Mapping[str, str] | None) -> None:
        """With `None`, remove them. Shielded, since a caller that is cancelled undoes with this."""
        for value in (secrets or {}).values():
            self._known.adopt(value)
        with trio.CancelScope(shield=True):
            async with self._writing:
                await run_blocking(self._world.threads, self._credentials.put, key, secrets)

    @contextlib.asynccontextmanager
    async def filing(self, key: str, secrets: Mapping[str, str]) -> AsyncIterator[None]:
        """File secrets, and take that back if the block fails."""
        before = self._credentials.get(key)
        await self.file(key, secrets)
        try:
            yield
        except BaseException as failure:
            try:
                await self.file(key, before)
            except TrilogueError as also:
                problem = f"{failure} The credentials could not be taken back either: {also}"
                raise TrilogueError(also.code, problem) from failure
            raise
