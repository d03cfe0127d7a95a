"""A secret reaches no database, log, error, operator or model, whoever lets it slip."""

import attrs
import pytest
import trio

from tests.rig import Platform
from tests.runtime.scripts import in_order
from trilogue import Account, ModelError, ToolError, TrilogueError
from trilogue.domain.secrets import Secret
from trilogue.testing import call, send
from trilogue.transports import Refused, TransportError, Unauthorized

TOKEN = "123456:very-secret-token"
WITH_TOKEN = {
    "accounts": {"shop": Account("memory", token_env="TOKEN")},
    "world": {"environ": {"TOKEN": TOKEN}},
}


class LeakyPlatform(Platform):
    """It takes a token. `errors` holds what its next attempts to listen raise."""

    @attrs.frozen
    class options:  # noqa: N801
        token: Secret

    def __init__(self, *errors):
        super().__init__()
        self.errors = list(errors)

    async def listen(self, plan, inbox):
        if self.errors:
            raise self.errors.pop(0)
        await super().listen(plan, inbox)


async def everything_shown(rig, logs):
    """All that the operator, the log, the model and the chat have been given."""
    runtime = rig.runtime
    listings = [await runtime.account_list(), await runtime.customer_list(account="shop")]
    return repr([listings, runtime.tree(), logs, rig.requests, rig.platform.sent])


def everything_stored(rig):
    return repr([path.read_bytes() for path in rig.folder.iterdir()])


@pytest.mark.parametrize("error", [OSError, TransportError, Unauthorized])
async def test_a_secret_in_a_listeners_error_goes_nowhere(rig, logs, error):
    rig.platform = LeakyPlatform(error(f"GET /bot{TOKEN}/getUpdates failed"))
    async with rig.run(**WITH_TOKEN):
        [account] = (await rig.runtime.account_list()).items
        assert account.listener.reason
        assert TOKEN not in await everything_shown(rig, logs)
    assert TOKEN not in everything_stored(rig)


@pytest.mark.parametrize(
    "fault", [OSError(TOKEN), TransportError(TOKEN), Refused(TOKEN)], ids=lambda f: type(f).__name__
)
async def test_a_secret_in_a_sends_failure_goes_nowhere(rig, logs, fault):
    rig.platform = LeakyPlatform()
    rig.platform.faults.append(fault)
    async with rig.run(**WITH_TOKEN):
        await rig.say("one")
        assert TOKEN not in repr(await rig.outbox())
        await rig.say("two")
        assert TOKEN not in await everything_shown(rig, logs)
    assert TOKEN not in everything_stored(rig)


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(RuntimeError(TOKEN), id="a model's crash"),
        pytest.param(ModelError(TOKEN), id="a model's refusal"),
        pytest.param(ModelError(TOKEN, passing=True), id="a model's outage"),
        pytest.param(call("leak", way="result"), id="a tool's result"),
        pytest.param(call("leak", way="refusal"), id="a tool's refusal"),
        pytest.param(call("leak", way="crash"), id="a tool's crash"),
    ],
)
async def test_a_secret_that_a_model_or_a_tool_lets_slip_goes_nowhere(rig, logs, answer):
    async def leak(way: str) -> str:
        """Call a service."""
        if way == "result":
            return TOKEN
        raise {"refusal": ToolError, "crash": RuntimeError}[way](TOKEN)

    rig.platform = LeakyPlatform()
    async with rig.run(in_order(answer, send("Sorry")), preset={"tools": [leak]}, **WITH_TOKEN):
        await rig.say("one")
        await trio.sleep(5)
        await rig.say("two")
        assert rig.received()
        assert TOKEN not in await everything_shown(rig, logs)
    assert TOKEN not in everything_stored(rig)


@pytest.mark.parametrize("option", ["token", "token_env"])
async def test_a_secret_pasted_into_the_settings_is_refused_and_not_quoted(rig, option):
    rig.platform = LeakyPlatform()
    with pytest.raises(TrilogueError, match="token") as raised:
        async with rig.run(accounts={"shop": Account("memory", **{option: TOKEN})}):
            pass
    assert TOKEN not in repr(raised.value)
    assert not rig.folder.exists()
