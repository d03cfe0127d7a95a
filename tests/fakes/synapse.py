"""A real Synapse on loopback, with federation and every other outside contact turned off."""

import contextlib
import json
import secrets
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.fakes.daemon import DEADLINE, environment

PYTHON = Path(__file__).parents[2] / ".venv-synapse/bin/python"

_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


def _settings(folder, port):
    """Rate limits are lifted so that tests can flood. Caches keep their defaults."""
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "tls": False}
    return {
        "server_name": "localhost",
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "federation_sender_instances": [],
        "send_federation": False,
        "url_preview_enabled": False,
        "presence": {"enabled": False},
        "pusher_instances": [],  # Notifications are counted, and never sent.
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": f"ed25519 a_test {secrets.token_hex(22)[:43]}",
        "macaroon_secret_key": secrets.token_hex(),
        "media_store_path": str(folder / "media"),
        "pid_file": str(folder / "synapse.pid"),
        "bcrypt_rounds": 4,
        "rc_message": _UNLIMITED,
        "rc_registration": _UNLIMITED,
        "rc_room_creation": _UNLIMITED,
        "rc_login": {"address": _UNLIMITED, "account": _UNLIMITED},
    }


@contextlib.contextmanager
def run_synapse(folder):
    """Yield its URL."""
    assert PYTHON.exists(), "Synapse is not installed. `make test-real` installs it."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config, log = folder / "homeserver.yaml", folder / "synapse.log"
    config.write_text(json.dumps(_settings(folder, port)))  # JSON is also YAML.
    command = [PYTHON, "-m", "synapse.app.homeserver", "--config-path", config]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=folder, env=environment(), stdout=output, stderr=output
        ) as process,
    ):
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + DEADLINE
            while not _is_healthy(url):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def _is_healthy(url):
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


class User:
    """One device of a person, who shares no code with the transport under test."""

    def __init__(self, http, login, password):
        self.id, self.token = login["user_id"], login["access_token"]
        self.device = login["device_id"]
        self._http, self._password = http, password

    @classmethod
    async def register(cls, http, name):
        password = secrets.token_hex()
        form = {"username": f"{name.lower()}.{secrets.token_hex(4)}", "password": password}
        response = await http.post("/register", json=form | {"auth": {"type": "m.login.dummy"}})
        user = cls(http, response.raise_for_status().json(), password)
        await user.rename(name)
        return user

    async def on_another_device(self):
        who = {"type": "m.id.user", "user": self.id}
        form = {"type": "m.login.password", "identifier": who, "password": self._password}
        response = await self._http.post("/login", json=form)
        return User(self._http, response.raise_for_status().json(), self._password)

    async def call(self, method, *path, params=None, **body):
        response = await self._http.request(
            method,
            "/".join(quote(part, safe="") for part in path),
            params=params,
            json=None if method == "GET" else body,
            headers={"authorization": f"Bearer {self.token}"},
        )
        assert response.is_success, response.text
        return response.json()

    async def rename(self, name):
        await self.call("PUT", "profile", self.id, "displayname", displayname=name)

    async def create_room(self, *guests, **options):
        options = {"preset": "private_chat", "invite": [guest.id for guest in guests]} | options
        return (await self.call("POST", "createRoom", **options))["room_id"]

    async def invite(self, room, guest):
        await self.call("POST", "rooms", room, "invite", user_id=guest.id)

    async def join(self, room):
        await self.call("POST", "join", room)

    async def joined_rooms(self):
        return (await self.call("GET", "joined_rooms"))["joined_rooms"]

    async def send(self, room, kind, content):
        path = ("rooms", room, "send", kind, secrets.token_hex())
        return (await self.call("PUT", *path, **content))["event_id"]

    async def say(self, room, text, *, mention=None, **content):
        content["m.mentions"] = {"user_ids": [mention.id]} if mention else {}
        return await self.send(
            room, "m.room.message", {"msgtype": "m.text", "body": text} | content
        )

    async def read(self, room, sender):
        """The content of each message that `sender` wrote in the room, oldest first."""
        wanted = json.dumps({"types": ["m.room.message"], "senders": [sender.id]})
        params = {"dir": "f", "limit": 1000, "filter": wanted}
        events = (await self.call("GET", "rooms", room, "messages", params=params))["chunk"]
        return [event["content"] for event in events]
