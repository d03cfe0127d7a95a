"""The contract against Synapse, as far as a relay and a room's own rules can cause its faults."""

import contextlib
import secrets

import httpx
import pytest

from tests.fakes.synapse import User
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.matrix import MatrixTransport

pytestmark = pytest.mark.real


class OnSynapse(Adapter):
    """Ann's calls block, so that the suite's clock does not jump while they are under way."""

    transport = MatrixTransport()
    longest_text = 65_536
    lag = 0.1
    lacks = {  # noqa: RUF012
        "repeats": "Synapse cannot be made to give an event twice",
        "reordering": "one server orders its own events",
        "rate limits": "they are lifted on this Synapse",
    }
    url: str

    async def start(self, network):
        client = httpx.AsyncClient(base_url=f"{self.url}/_matrix/client/v3", trust_env=False)
        http = await network.enter(client)
        self.ann, self.shop = await User.register(http, "Ann"), await User.register(http, "Shop")
        self.room = await self.ann.create_room(self.shop, is_direct=True)
        await self.shop.join(self.room)
        self.secrets, self.is_muted = {"token": self.shop.token}, False
        self.http = await network.enter(blocking_client(self.url, self.ann))
        return {"base_url": await network.relay(self.url)}

    def compose(self, text):
        return {"msgtype": "m.text", "body": text}

    def compose_file(self, name, data):
        address = self.http.post("media/v3/upload", content=data).json()["content_uri"]
        return {"msgtype": "m.file", "body": name, "url": address}

    def deliver(self, message):
        self._mute(False)
        self._in_room("PUT", f"send/m.room.message/{secrets.token_hex()}", json=message)

    def received(self):
        return [content["body"] for content in self._from_shop() if "url" not in content]

    def received_files(self):
        paths = [each["url"].removeprefix("mxc://") for each in self._from_shop() if "url" in each]
        return [self.http.get(f"client/v1/media/download/{path}").content for path in paths]

    def refuse(self, explanation):
        self._mute(True)

    def lose_answer(self, word):
        self._mute(False)
        super().lose_answer(word)

    async def revoke(self):
        await self.shop.call("POST", "logout")

    def _mute(self, is_muted):
        if is_muted != self.is_muted:
            levels = self._in_room("GET", "state/m.room.power_levels")
            levels["events_default"], self.is_muted = 50 if is_muted else 0, is_muted
            self._in_room("PUT", "state/m.room.power_levels", json=levels)

    def _from_shop(self):
        events = self._in_room("GET", "messages", params={"dir": "f", "limit": 1000})["chunk"]
        wanted = ("m.room.message", self.shop.id)
        return [event["content"] for event in events if (event["type"], event["sender"]) == wanted]

    def _in_room(self, method, path, **options):
        response = self.http.request(method, f"client/v3/rooms/{self.room}/{path}", **options)
        return response.raise_for_status().json()


@contextlib.asynccontextmanager
async def blocking_client(url, user):
    headers = {"authorization": f"Bearer {user.token}"}
    options = {"headers": headers, "timeout": 60, "trust_env": False}
    with httpx.Client(base_url=f"{url}/_matrix", **options) as http:
        yield http


class TestSynapse(Contract):
    adapter = OnSynapse

    @pytest.fixture(autouse=True)
    def _find_synapse(self, synapse):
        OnSynapse.url = synapse
