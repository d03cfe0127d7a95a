"""`trilogue push`: one made-up message through real HTTP and real routing, with no daemon."""

import json
import secrets
import tempfile
from typing import Any

import attrs
import httpx
import trio

from trilogue import Preset, Runtime, Turn, open_runtime
from trilogue.api import server
from trilogue.api.http import asgi_app
from trilogue.domain.settings import World
from trilogue.domain.tags import escape_tags

from .terminal import say

_PATIENCE = 10.0


@attrs.frozen
class Trial:
    alias: str
    source: str
    contact: str
    text: str
    session_id: str
    port: int
    token: str | None = attrs.field(repr=False)


@attrs.frozen(kw_only=True)
class _StandInWorld(World):
    session_id: str

    def new_id(self, prefix: str) -> str:
        return self.session_id if prefix == "sess" else super().new_id(prefix)


async def run(trial: Trial) -> int:
    """Returns the exit status."""
    received, arrived = list[str](), trio.Event()

    async def stand_in(turn: Turn) -> None:
        received.append(turn.prompt or "")
        arrived.set()

    with (
        tempfile.TemporaryDirectory(prefix="trilogue-push-") as folder,
        server.bind("127.0.0.1", trial.port) as listener,
    ):
        token = trial.token or secrets.token_urlsafe(32)
        presets, world = (
            {"stand-in": Preset(agent=stand_in)},
            _StandInWorld(session_id=trial.session_id),
        )
        async with (
            open_runtime(folder, presets=presets, world=world) as runtime,
            trio.open_nursery() as nursery,
        ):
            await _bind(runtime, trial)
            done, app = trio.Event(), asgi_app(runtime, token=token)
            nursery.start_soon(lambda: server.serve(app, listener, until=done.wait))
            response = await _post(f"{server.url_of(listener)}/inbound", token, trial)
            if response.is_success:
                with trio.move_on_after(_PATIENCE):
                    await arrived.wait()
            done.set()
    return _report(trial, response, received)


async def _bind(runtime: Runtime, trial: Trial) -> None:
    await runtime.inbound_endpoint_create(slug="push", provider="native", alias=trial.alias)
    session = await runtime.agent_start(presetId="stand-in")
    await runtime.binding_create(
        alias=trial.alias,
        source=trial.source,
        contact_ref=trial.contact,
        sessionId=session.sessionId,
    )


async def _post(url: str, token: str, trial: Trial) -> httpx.Response:
    body = {"alias": trial.alias, "source": trial.source, "contact_ref": trial.contact}
    async with httpx.AsyncClient(trust_env=False, timeout=_PATIENCE) as client:
        return await client.post(
            url,
            content=json.dumps(body | {"text": trial.text}),
            headers={"authorization": f"Bearer {token}", "content-type": "application/json"},
        )


def _report(trial: Trial, response: httpx.Response, received: list[str]) -> int:
    expected: dict[str, Any] = {"action": "routed", "sessionId": trial.session_id}
    say(f"status: {response.status_code}")
    say(f"reply: {response.text}")
    say(f"received: {json.dumps(received, ensure_ascii=False)}")
    if response.json() == expected and received == [escape_tags(trial.text)]:
        say(("The session got the message, word for word.", "green"))
        return 0
    say((f"Mismatch: expected {json.dumps(expected)}, and the text in that session.", "red"))
    return 1
