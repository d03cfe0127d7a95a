"""`trilogue demo`: the real runtime and console, with a scripted platform, customers and model."""

import contextlib
import logging
import os
import shlex
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path

import rich.console
import trio

from trilogue import Account, Limits, Preset, Runtime, open_runtime
from trilogue.api import server
from trilogue.api.signin import sign_in_link
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.settings import World

from .. import daemon, folder
from ..config import Server
from ..logs import configure_logging
from .assistant import Assistant
from .cast import ACCOUNT, Clock, Platform, Shop
from .customers import DAY, Customers
from .scenes import a_correction, a_takeover
from .sessions import STOCKTAKING
from .transcript import Transcript
from .visitor import visitor_routes

_DEADLINE = 60
_PRESET = "scripted"


async def run(*, once: bool, port: int | None, open_browser: bool) -> None:
    configure_logging(sys.stderr, logging.ERROR)
    stop = daemon.first_signal()
    if port and not once:
        _listen(port).close()  # A port that is taken is named before the scenes, not after them.
    out = Transcript(rich.console.Console(highlight=False))
    out.title(
        "Trilogue: the Looking-Glass Tea Shop",
        "The customers, the platform, the model and its token counts are scripted.\n"
        "The runtime is the real one, and each checked line is read back from it.",
    )
    clock, shop = Clock(behind=0 if once else DAY), Shop()
    platform = Platform(clock)
    with tempfile.TemporaryDirectory(prefix="trilogue-demo-") as data_dir:
        async with _open_shop(Path(data_dir), clock, platform, shop) as runtime:
            customers = Customers(runtime, platform, clock)
            with trio.move_on_after(_DEADLINE) as scenes:
                if not once:
                    await customers.play_the_past_day()
                await a_correction(runtime, platform, shop, out)
                await a_takeover(runtime, platform, out)
            if scenes.cancelled_caught or not out.all_held:
                problem = "The demo did not go as scripted, which is a bug."
                raise TrilogueError(Code.RUNTIME_FAILED, problem)
            if not (once or stop.is_set()):
                await runtime.agent_start(presetId=_PRESET, label="Stocktaking", prompt=STOCKTAKING)
                with folder.claim(runtime.data_dir), _listen(port) as listener:
                    address = daemon.address_of(listener, runtime.data_dir)
                    _invite(out, address, data_dir, open_browser)
                    async with trio.open_nursery() as nursery:
                        nursery.start_soon(customers.keep_coming)
                        routes = visitor_routes(platform)
                        await daemon.serve(runtime, listener, address, stop, extra_routes=routes)
                        nursery.cancel_scope.cancel()
    out.next_step("To put an agent on your own account, run", "trilogue init")


@contextlib.asynccontextmanager
async def _open_shop(
    data_dir: Path, clock: Clock, platform: Platform, shop: Shop
) -> AsyncIterator[Runtime]:
    async with open_runtime(
        data_dir,
        accounts={ACCOUNT: Account(platform.platform)},
        presets={_PRESET: Preset(model=Assistant(clock), tools=[shop.find_tea, shop.order_status])},
        default_preset=_PRESET,
        transports=[platform],
        limits=Limits(reply_ttl=DAY, drain_timeout=1),
        world=World(now=clock.now),
        declared_in="the demo",
    ) as runtime:
        # Made by operations and not declared, so that the visitor can edit them.
        await runtime.route_create(account=ACCOUNT, kind="direct", preset=_PRESET)
        await runtime.route_create(account=ACCOUNT, kind="group", preset=_PRESET, mention=True)
        await runtime.route_create(
            account=ACCOUNT, kind="direct", target="queen-of-hearts", preset=_PRESET, approve=True
        )
        yield runtime


def _listen(port: int | None) -> socket.socket:
    host, default_port = Server().listen
    try:
        return server.bind(host, default_port if port is None else port)
    except OSError as error:
        if port is None:
            return server.bind(host, 0)
        problem = f"Cannot listen on port {port} ({os.strerror(error.errno or 0)})."
        raise TrilogueError(Code.INVALID, problem) from None


def _invite(out: Transcript, address: folder.Address, data_dir: str, open_browser: bool) -> None:
    link = sign_in_link(address.url, address.token)
    out.scene("3. Your turn. The shop stays open until Ctrl-C")
    out.next_step("Step in, play a customer or rehearse. This link signs in for 10 minutes:", link)
    command = shlex.quote(sys.argv[0]) if sys.argv[0].endswith("trilogue") else "trilogue"
    out.next_step(
        "Or, in another terminal (also try tail, console and --help):",
        f"{command} status --data-dir {shlex.quote(data_dir)}",
    )
    if open_browser and _someone_is_watching():
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _someone_is_watching() -> bool:
    """Without a display, `webbrowser` would start a text browser in this very terminal."""
    on_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    has_display = on_a_mac or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return has_display and os.isatty(0) and os.isatty(1)
