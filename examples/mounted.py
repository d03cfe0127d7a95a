"""A host's own web app, with Trilogue under /chat behind the host's own sign-in."""

import secrets
import tempfile

import hypercorn.trio
import trio
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

import trilogue
from trilogue.testing import MemoryTransport

SESSION = secrets.token_urlsafe()  # Stands in for the host's table of sessions.


async def log_in(request: Request) -> Response:
    if not secrets.compare_digest(request.path_params["key"].encode(), SESSION.encode()):
        return PlainTextResponse("Wrong link.", 403)
    response = RedirectResponse("/chat/")
    response.set_cookie("session", SESSION, httponly=True, samesite="strict")
    return response


async def authenticate(request: HTTPConnection) -> trilogue.Caller | None:
    is_ours = secrets.compare_digest(request.cookies.get("session", "").encode(), SESSION.encode())
    return trilogue.Caller("night-shift", "staff") if is_ours else None


async def main(data_dir: str) -> None:
    chat = MemoryTransport()
    chat.say("ann", "Is anyone there?")
    accounts = {"shop": trilogue.Account("memory", observe=True)}
    async with trilogue.open_runtime(data_dir, accounts=accounts, transports=[chat]) as runtime:
        api = trilogue.asgi_app(runtime, authenticate=authenticate)
        app = Starlette(routes=[Route("/login/{key}", log_in), Mount("/chat", api)])
        config = hypercorn.Config.from_mapping(bind="127.0.0.1:0")
        async with trio.open_nursery() as nursery:
            [url] = await nursery.start(hypercorn.trio.serve, app, config)
            print(f"{url}/login/{SESSION}", flush=True)


with tempfile.TemporaryDirectory() as folder:
    trio.run(main, folder)
