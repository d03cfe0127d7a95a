"""The real runtime behind the real server, on a loopback port."""

import contextlib
import functools

import attrs
import httpx
import trio

import trilogue
from trilogue.api import server
from trilogue.api.client import Client
from trilogue.api.client._socket import open_socket
from trilogue.supervision import open_plain_nursery
from trilogue.testing import MemoryTransport

TOKEN = "a-token-for-the-tests"


async def answer(turn):
    return "re: " + (turn.prompt or turn.text)


@attrs.frozen
class Site:
    url: str
    runtime: trilogue.Runtime
    http: httpx.AsyncClient
    client: Client
    stop: trio.Event

    def events(self, headers, query=""):
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        return open_socket(f"{self.url}/events?{query}", pairs)

    async def token(self, role, account=None):
        return (await self.client.token_create(name=f"a-{role}", role=role, account=account)).token


@contextlib.asynccontextmanager
async def open_site(folder, chat, wrap=lambda app: app, **settings):
    settings.setdefault("presets", {"support": trilogue.Preset(agent=answer)})
    with server.bind("127.0.0.1", 0) as listener, trio.fail_after(30):
        url, stop = server.url_of(listener), trio.Event()
        async with (
            trilogue.open_runtime(
                folder / "data",
                accounts={"shop": trilogue.Account("memory")},
                routes=[trilogue.Route(account="shop", kind="direct", preset="support")],
                transports=[chat, MemoryTransport("spare")],
                **settings,
            ) as runtime,
            open_plain_nursery() as nursery,
            httpx.AsyncClient(base_url=url, trust_env=False) as http,
            Client(url, TOKEN) as client,
        ):
            app = wrap(trilogue.asgi_app(runtime, token=TOKEN))
            nursery.start_soon(functools.partial(server.serve, app, listener, until=stop.wait))
            yield Site(url, runtime, http, client, stop)
            nursery.cancel_scope.cancel()


def bearer(token):
    return {"authorization": f"Bearer {token}"}


async def next_text(frames):
    async for frame in frames:
        if frame.type == "message" and frame.message.sender.kind == "external":
            return frame.message.text
    return None
