"""A transport for a made-up platform, a fake of that platform, and the contract suite on both.

Run it with `python examples/own_transport.py`. It needs pytest.
"""

import itertools
import subprocess
import sys
import time

import attrs
import trio
from starlette.requests import Request
from starlette.responses import JSONResponse

from trilogue import transports as t
from trilogue.domain.splitting import split_text
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.http import HttpClient, http_url
from trilogue.transports.polling import GRACE, long_poll

LONGEST = 1000


@attrs.frozen
class Options:
    token: t.Secret  # An account names its variable in `token_env`.
    base_url: str = attrs.field(converter=http_url)


class PigeonConnection:
    traits = t.Traits(send_slots=16)

    def __init__(self, options: Options) -> None:
        self.options, self.http = options, HttpClient()

    async def identify(self) -> t.Identity:
        return t.Identity((await self.get("/me"))["id"].id)

    async def listen(self, plan: t.Plan, inbox: t.Inbox) -> None:
        async def poll(wait: int) -> bool:
            # Asking for what comes after a cursor acknowledges all that came before it.
            query = {"after": inbox.cursor() or 0, "wait": wait}
            feed = await self.get("/feed", params=query, timeout=wait + GRACE)
            messages = [translate(message) for message in feed["messages"].elements]
            await inbox.store(t.Page(messages, cursor=feed["cursor"].id or None))
            return bool(messages)

        await long_poll(poll)

    def split(self, text: str, markdown: bool) -> list[str]:
        return split_text(text, LONGEST)

    async def send(self, message: t.Outgoing, authorize: t.Authorize) -> t.Outcome:
        body = {"to": message.conversation, "text": message.text}
        response = await self.call("POST", "/send", json=body, authorize=authorize)
        if response.status == 200 and (message_id := response.loose()["id"].id):
            return t.Sent(message_id)
        if response.status == 429:
            return t.Retry("Pigeon asks us to slow down", response.retry_after)
        if response.status // 100 == 4:
            return t.Refused(f"Pigeon refused it (HTTP {response.status})")
        return t.Unknown(f"Pigeon's answer was unclear (HTTP {response.status})")

    async def aclose(self) -> None:
        await self.http.aclose()

    async def get(self, path, **request):
        response = await self.call("GET", path, **request)
        if response.status == 401:
            raise t.Unauthorized("Pigeon rejects the token")
        if response.status != 200:
            raise t.TransportError(f"Pigeon answered HTTP {response.status}")
        return response.loose()

    async def call(self, method, path, **request):
        url, headers = self.options.base_url + path, {"x-token": self.options.token.reveal()}
        return await self.http.request(method, url, headers=headers, **request)


def translate(message) -> t.Incoming:
    return t.Incoming(
        conversation=message["from"].id,
        sender_id=message["from"].id,
        id=message["id"].id,
        occurred_at=message["at"].number or time.time(),
        text=message["text"].text,
    )


class PigeonTransport:
    platform = "pigeon"
    options = Options

    def connect(self, options: Options) -> PigeonConnection:
        return PigeonConnection(options)


# The rest tests it.


class FakePigeon(Adapter):
    transport = PigeonTransport()
    longest_text = LONGEST

    async def start(self, network):
        self.token = "fake-token-for-tests"
        self.secrets = {"token": self.token}
        self.feed, self.sent, self.send_errors = [], [], []
        self.ids, self.acknowledged, self.arrived = itertools.count(1), 0, trio.Event()
        return {"base_url": await network.serve(self.app)}

    def compose(self, text):
        return {"id": next(self.ids), "from": "ann", "at": time.time(), "text": text}

    def deliver(self, message):
        self.feed.append(message)
        self.arrived.set()
        self.arrived = trio.Event()

    def received(self):
        return self.sent

    def refuse(self, explanation):
        self.send_errors.append(JSONResponse({"error": explanation}, 400))

    def limit_rate(self, seconds):
        self.send_errors.append(JSONResponse({}, 429, {"retry-after": str(seconds)}))

    def revoke(self):
        self.token = "another"

    async def app(self, scope, receive, send):
        response = await self.answer(Request(scope, receive))
        await response(scope, receive, send)

    async def answer(self, request):
        if request.headers.get("x-token") != self.token:
            return JSONResponse({}, 401)
        if request.url.path == "/me":
            return JSONResponse({"id": "shop"})
        if request.url.path == "/feed":
            self.acknowledged = max(self.acknowledged, int(request.query_params["after"]))
            if self.acknowledged == len(self.feed):
                with trio.move_on_after(int(request.query_params["wait"])):
                    await self.arrived.wait()
            messages = self.feed[self.acknowledged :]
            return JSONResponse({"messages": messages, "cursor": len(self.feed)})
        if self.send_errors:
            return self.send_errors.pop(0)
        if len(text := (await request.json())["text"]) > LONGEST:
            return JSONResponse({"error": "Too long"}, 400)
        self.sent.append(text)
        return JSONResponse({"id": next(self.ids)})


class TestPigeon(Contract):
    adapter = FakePigeon


if __name__ == "__main__":
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", "-q", __file__]))
