"""`trilogue serve`: a runtime with its API and console on a port."""

import contextlib
import errno
import gc
import resource
import socket
from collections.abc import Sequence
from pathlib import Path

import attrs
import structlog
import trio
from starlette.routing import Route

from trilogue import Runtime, open_runtime
from trilogue.api import server
from trilogue.api.http import asgi_app
from trilogue.api.inbound import inbound_app
from trilogue.api.signin import sign_in_link
from trilogue.domain.errors import Code, TrilogueError, misconfigured

from . import folder
from .config import Config
from .signals import exit_on_signal, on_stop_signal

log = structlog.get_logger(__name__)

_DESCRIPTORS = 65_536
# At Python's 700, the collector spends a fifth of a busy daemon's time on turns that are still
# under way. Far more would let a cycle hold on to a large request for long.
_OBJECTS_BETWEEN_COLLECTIONS = 5000


async def run(config: Config) -> None:
    try:
        await _run(config)
    except TrilogueError as error:
        if error.code is Code.CONFIG_INVALID:
            from .doctor.settings import unread_secrets

            # The runtime stops at the first variable that is not set. Name them all.
            unread = await unread_secrets(config)
            if any(each in error.message for each in unread):
                raise misconfigured(f"{config.path}: {' '.join(unread)}") from None
        raise


async def _run(config: Config) -> None:
    stop = first_signal()
    _allow_many_sockets()
    # Chats start last, so a daemon that lacks its folder or its port has answered nobody.
    with contextlib.ExitStack() as stack:
        stack.enter_context(folder.claim(config.data_dir))
        listener = stack.enter_context(_listen(config, "listen", config.server.listen))
        address, public = address_of(listener, config.data_dir, config.server.console_url), None
        if public_listen := config.server.public_listen:
            public = stack.enter_context(_listen(config, "public_listen", public_listen))
            address = attrs.evolve(address, public_url=server.url_of(public))
        async with open_runtime(
            config.data_dir,
            **config.settings,
            tracing=config.tracing,
            gateway_url=f"{address.url}/mcp",
            notify=config.notify,
            console_url=address.console_url,
            public_url=config.server.public_url,
        ) as runtime:
            _start_collecting()
            if not stop.is_set():
                # The link is a credential, so it stays out of the log.
                link = sign_in_link(address.console_url, address.token)
                print(f"Sign in to the console within 10 minutes: {link}", flush=True)
            await serve(
                runtime,
                listener,
                address,
                stop,
                allowed_origins=config.server.origins,
                public=public,
            )
            log.info("draining", hint="a second signal exits at once")
    log.info("stopped")


async def serve(
    runtime: Runtime,
    listener: socket.socket,
    address: folder.Address,
    stop: trio.Event,
    *,
    allowed_origins: Sequence[str] = (),
    extra_routes: Sequence[Route] = (),
    public: socket.socket | None = None,
) -> None:
    """Announce the runtime in its data folder, and serve it until `stop` is set."""
    if not stop.is_set():
        app = asgi_app(
            runtime, token=address.token, allowed_origins=allowed_origins, extra_routes=extra_routes
        )
        folder.announce(runtime.data_dir, address)
        log.info("ready", url=address.url, data_dir=str(runtime.data_dir))
        async with trio.open_nursery() as nursery:
            if public:
                webhooks = inbound_app(runtime, token=address.token)
                nursery.start_soon(lambda: server.serve(webhooks, public, until=stop.wait))
            await server.serve(app, listener, until=stop.wait)
    for each in filter(None, (listener, public)):
        each.close()  # Callers are refused at once, not left waiting out the drain.


def address_of(
    listener: socket.socket, data_dir: Path, console_url: str | None = None
) -> folder.Address:
    url = server.url_of(listener)
    return folder.Address(url, folder.admin_token(data_dir), console_url or url)


def first_signal() -> trio.Event:
    arrived, loop = trio.Event(), trio.lowlevel.current_trio_token()

    def note() -> None:
        exit_on_signal(1)
        with contextlib.suppress(trio.RunFinishedError):
            loop.run_sync_soon(arrived.set)

    on_stop_signal(note)
    return arrived


def _start_collecting() -> None:
    gc.freeze()  # Modules stay for good, so no collection need look at them.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()


def _allow_many_sockets() -> None:
    """Each running turn may hold a connection, and the usual soft limit is 1,024 descriptors."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(_DESCRIPTORS, hard)
    with contextlib.suppress(OSError, ValueError):  # macOS has a lower ceiling than it declares.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _listen(config: Config, key: str, address: tuple[str, int]) -> socket.socket:
    host, port = address
    try:
        return server.bind(host, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        problem = f"Cannot listen on port {port} of {host} ({cause})."
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} on {host} is already in use. Set {key!r} to another."
    raise misconfigured(f"{config.path}, [server]: {problem}")
