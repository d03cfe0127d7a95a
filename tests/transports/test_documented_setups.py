"""Each platform's page has a config that `trilogue serve` runs, once it points at the fake."""

import contextlib
import json
import tomllib

import pytest

from tests.fakes.daemon import run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.server import serve
from tests.manual import example
from tests.transports.contract import (
    test_dingtalk,
    test_dingtalk_robot,
    test_generic,
    test_matrix,
    test_slack,
    test_telegram,
    test_wangwang,
    test_whatsapp,
)
from tests.transports.support import until
from trilogue.testing.contract import Network
from trilogue.testing.contract.trial import done

ADAPTERS = {
    "dingtalk": test_dingtalk.DingTalk,
    "dingtalk-robot": test_dingtalk_robot.Robot,
    "generic": test_generic.Generic,
    "matrix": test_matrix.Matrix,
    "slack": test_slack.SocketMode,
    "telegram": test_telegram.Polled,
    "wangwang": test_wangwang.Wangwang,
    "whatsapp": test_whatsapp.WhatsApp,
}
CONFIG = """
data_dir = "data"
server.listen = "127.0.0.1:0"
routes = [{{account = "{name}", kind = "direct", preset = "support"}}]

[presets.support]
model = "openai:some-model"
base_url = "{model_url}"
api_key_env = "MODEL_KEY"
reply = "final-text"

[accounts.{name}]
"""


async def answer(request):
    return "We open at **nine**."


@pytest.mark.parametrize("page", ADAPTERS)
async def test_the_pages_account_answers_a_message(tmp_path, page):
    block = example(f"platforms/{page}.md", "toml")
    [(name, account)] = tomllib.loads(block)["accounts"].items()
    adapter, config = ADAPTERS[page](), tmp_path / "trilogue.toml"
    async with contextlib.AsyncExitStack() as stack:
        adapter.network = Network(stack, tmp_path, "")
        account |= await adapter.start(adapter.network)
        env = {
            variable: adapter.secrets.get(key.removesuffix("_env"), "any-word-at-all")
            for key, variable in account.items()
            if key.endswith("_env")
        }
        model_url = await stack.enter_async_context(serve(FakeOpenAI(answer)))
        options = "\n".join(f"{key} = {json.dumps(value)}" for key, value in account.items())
        config.write_text(CONFIG.format(name=name, model_url=model_url) + options)
        async with run_daemon(config, env | {"MODEL_KEY": "unused"}) as daemon:

            async def is_listening():
                [status] = (await daemon.call("account_list"))["items"]
                return status["listener"]["state"] == "running"

            await until(is_listening)
            adapter.network.webhook_url = f"{daemon.url}/inbound/{name}"
            await done(adapter.deliver(adapter.compose("When do you open?")))
            [text] = await until(adapter.received)
            assert await daemon.terminate() == 0
    assert "nine" in text
    assert "**" not in text or page == "dingtalk-robot"  # It shows Markdown itself.
    assert not [secret for secret in env.values() if secret in daemon.output]
