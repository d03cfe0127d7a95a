"""A real daemon's second port, which serves webhooks and nothing else."""

import json

import trio

from tests.cli.support import CHAT, until
from tests.fakes.telegram import ANN
from tests.pushing import SECRET, encoded, signed
from trilogue.api.inbound import MAX_PUSH

PUBLIC = """\
[endpoints.hook]
provider = "native"
alias = "shop"
secret_env = "HOOK_SECRET"

[server]
public_listen = "127.0.0.1:0"
"""
HELLO = encoded({"source": "telegram", "contact_ref": ANN["id"], "message_id": "m1", "text": "Hi"})


def public_url(daemon):
    return json.loads((daemon.data_dir / "runtime.json").read_text())["public_url"]


async def push(daemon, body=HELLO):
    url = f"{public_url(daemon)}/inbound/hook"
    return await daemon.http.post(url, content=body, headers=signed("native", body))


async def test_it_is_narrow_and_a_push_survives_a_kill_just_after_its_answer(shop):
    shop.configure(edit=("[server]\n", PUBLIC))
    shop.env["HOOK_SECRET"] = SECRET
    answer, released = shop.model.answers[0], trio.Event()

    async def think(request):
        await released.wait()
        return answer

    shop.telegram.say(ANN, "Hello")  # A bot can write only to someone who has written to it.
    async with shop.run() as first:
        await until(lambda: shop.telegram.sent)
        shop.model.answers = [think]
        admin = {"authorization": f"Bearer {first.token}"}
        paths = "/", "/healthz", "/metrics", "/events", "/mcp", "/inbound", "/api/account_list"
        for path in *paths, "/inbound/%2e%2e/api/account_list":
            for method in "GET", "POST":
                response = await first.http.request(method, public_url(first) + path, headers=admin)
                assert response.status_code == 404, path
        assert (await push(first, b" " * (MAX_PUSH + 1))).status_code == 413
        response = await push(first)
        await first.kill()
        assert response.json() == {"action": "spawned"}
    released.set()
    async with shop.run() as second:
        await until(lambda: len(shop.telegram.sent) > 1)
        assert (await push(second)).json() == {"action": "duplicate"}
        history = (await second.call("history_list", **CHAT))["items"]
        assert [row["text"] for row in history].count("Hi") == 1
        assert await second.terminate() == 0
    assert len(shop.telegram.sent) == 2
    assert SECRET not in first.output + second.output
