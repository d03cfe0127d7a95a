"""A config's agents in a runtime of their own, which starts no account and keeps nothing."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import attrs
import trio

from trilogue import Runtime, open_runtime
from trilogue.actors.sessions.working_folders import WorkingFolders
from trilogue.actors.setup.checking import check_folder
from trilogue.api import server
from trilogue.api.http import asgi_app
from trilogue.domain.errors import blaming
from trilogue.domain.settings import World
from trilogue.storage.setup_copy import copy_setup
from trilogue.supervision import open_plain_nursery

from . import folder
from .config import Config


@contextlib.asynccontextmanager
async def open_apart(config: Config) -> AsyncIterator[Runtime]:
    with tempfile.TemporaryDirectory(prefix="trilogue-apart-") as scratch:
        copy_setup(config.data_dir, Path(scratch))
        async with open_briefly(config, Path(scratch), offline=True) as runtime:
            yield runtime


@contextlib.asynccontextmanager
async def open_briefly(config: Config, scratch: Path, **more: Any) -> AsyncIterator[Runtime]:
    """Leaving does not wait for turns. `more` are further keywords of `open_runtime`."""
    await _guard_data_folder(config)
    hasty = attrs.evolve(config, limits=attrs.evolve(config.limits, drain_timeout=0.1))
    # A harness can reply only through the gateway.
    with server.bind("127.0.0.1", 0) if config.harnesses else contextlib.nullcontext() as listener:
        gateway_url = f"{server.url_of(listener)}/mcp" if listener else None
        async with (
            open_runtime(scratch, **hasty.settings, **more, gateway_url=gateway_url) as runtime,
            open_plain_nursery() as nursery,
        ):
            if listener:
                app = asgi_app(runtime, token=folder.admin_token(scratch))
                nursery.start_soon(lambda: server.serve(app, listener, until=trio.sleep_forever))
            yield runtime
            nursery.cancel_scope.cancel()


async def _guard_data_folder(config: Config) -> None:
    """The runtime will guard only its own, which is the scratch one."""
    with blaming(str(config.path)):
        check_cwds(config)
        for name, workspace in config.workspaces.items():
            if workspace.folder:
                with blaming(f"workspace {name!r}"):
                    await check_folder(
                        str(workspace.folder), config.data_dir, str(config.path), World()
                    )


def check_cwds(config: Config) -> None:
    folders = WorkingFolders(config.data_dir, str(config.path), config.sessions.exposed_folders)
    for name, preset in config.presets.items():
        if preset.cwd:
            with blaming(f"preset {name!r}"):
                folders.check(folders.configured(preset.cwd))
