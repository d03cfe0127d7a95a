"""The command line, the environment and the MCP servers that a harness is started with."""

import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from trilogue.domain.errors import Code, TrilogueError
from trilogue.transports.processes import Child, NotStarted, inherited, open_child

from ..browser import BROWSER, INHERITED, browser_server
from .host import Place, Recipe

SERVER = "trilogue"

_LONGEST_LINE = 16 * 2**20  # An update may hold a screenshot.


@contextlib.asynccontextmanager
async def launch(recipe: Recipe, place: Place) -> AsyncIterator[tuple[Child, str]]:
    """Yields the process, and a temporary folder that ends with it."""
    harness, credentials = recipe.harness, {**recipe.credentials, **place.credentials}
    environment = {
        **inherited(INHERITED),
        "HOME": str(place.home),  # A shared one would pass logins on.
        **harness.env,
        **{name: secret.reveal() for name, secret in credentials.items()},
    }
    command = [*harness.sandbox, *harness.command]
    async with contextlib.AsyncExitStack() as stack:
        try:
            _prepare(place)
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="trilogue-", ignore_cleanup_errors=True)
            )
            child = await stack.enter_async_context(
                open_child(
                    command,
                    environment,
                    grace=2,
                    cwd=place.folder,
                    limit=_LONGEST_LINE,
                    scratch=scratch,
                )
            )
        except (NotStarted, OSError, ValueError) as error:
            problem = f"The harness {recipe.name!r} cannot run: {error}."
            raise TrilogueError(Code.CONFIG_INVALID, problem) from None
        yield child, scratch


def _prepare(place: Place) -> None:
    place.home.mkdir(0o700, parents=True, exist_ok=True)
    if place.owns_folder:
        place.folder.mkdir(0o700, parents=True, exist_ok=True)
    elif not place.folder.is_dir():
        raise ValueError(f"there is no folder {place.folder}")


def mcp_servers(recipe: Recipe, place: Place, scratch: str, http: bool) -> list[dict[str, Any]]:
    servers: list[dict[str, Any]] = []
    if (url := place.gateway_url) and http:
        headers = _pairs({"Authorization": f"Bearer {place.token.reveal()}"})
        servers.append({"type": "http", "name": SERVER, "url": url, "headers": headers})
    elif url:
        access = {"TRILOGUE_URL": url.removesuffix("/mcp"), "TRILOGUE_TOKEN": place.token.reveal()}
        servers.append(_stdio(SERVER, [sys.executable, "-Pm", "trilogue", "mcp"], access))
    if recipe.preset.browser:
        servers.append(_stdio(BROWSER, *browser_server(place.browser_command, scratch)))
    return servers


def _stdio(name: str, command: Sequence[str], variables: Mapping[str, str]) -> dict[str, Any]:
    return {"name": name, "command": command[0], "args": command[1:], "env": _pairs(variables)}


def _pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
