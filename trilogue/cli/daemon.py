"""`trilogue serve`: a runtime with its API on a port."""

import contextlib
import errno
import socket

import structlog
import trio

from trilogue import open_runtime
from trilogue.api import server
from trilogue.api.http import asgi_app
from trilogue.domain.errors import Code, TrilogueError

from . import folder
from .config import Config
from .signals import exit_on_signal, on_stop_signal

log = structlog.get_logger(__name__)


async def run(config: Config) -> None:
    stop = _first_signal()
    # Chats start last, so a daemon that lacks its folder or its port has answered nobody.
    with folder.claim(config.data_dir), _listen(config) as listener:
        token, url = folder.admin_token(config.data_dir), server.url_of(listener)
        async with open_runtime(
            config.data_dir,
            accounts=config.accounts,
            routes=config.routes,
            presets=config.presets,
            default_preset=config.default_preset,
            workspaces=config.workspaces,
            limits=config.limits,
            declared_in=str(config.path),
        ) as runtime:
            if not stop.is_set():
                app = asgi_app(runtime, token=token, allowed_origins=config.server.allowed_origins)
                folder.announce(config.data_dir, url, token)
                log.info("ready", url=url, data_dir=str(config.data_dir))
                await server.serve(app, listener, until=stop.wait)
            listener.close()  # Callers are refused at once, not left waiting out the drain.
            log.info("draining", hint="a second signal exits at once")
    log.info("stopped")


def _first_signal() -> trio.Event:
    arrived, loop = trio.Event(), trio.lowlevel.current_trio_token()

    def note() -> None:
        exit_on_signal(1)
        with contextlib.suppress(trio.RunFinishedError):
            loop.run_sync_soon(arrived.set)

    on_stop_signal(note)
    return arrived


def _listen(config: Config) -> socket.socket:
    host, port = config.server.listen
    try:
        return server.bind(host, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        problem = f"Cannot listen on port {port} of {host} ({cause})."
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} on {host} is already in use. Set 'listen' to another."
    raise TrilogueError(Code.CONFIG_INVALID, f"{config.path}, [server]: {problem}")
