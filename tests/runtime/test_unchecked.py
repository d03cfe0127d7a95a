"""An account whose identity is not proven is saved, and does nothing until it is."""

import attrs
import pytest
import trio

from tests.pushing import expose, push
from tests.runtime.probes import account, add_route, refused
from trilogue.domain.errors import Code


def prove(rig, proven=True, **changes):
    rig.platform.identity = attrs.evolve(rig.platform.identity, proven=proven, **changes)


@pytest.fixture(autouse=True)
def unproven(rig):
    prove(rig, False)


async def state(rig):
    return (await account(rig)).authorization.state


async def test_it_takes_no_route_hears_nothing_and_sends_nothing(rig):
    async with rig.run():
        await expose(rig, "generic", alias="shop")
        await rig.say("Hi")
        await trio.sleep(600)
        assert (await state(rig), (await account(rig)).listener.state) == ("unchecked", "stopped")
        with refused(Code.ACCOUNT_UNAVAILABLE):
            await add_route(rig, target="ben")
        with refused(Code.ACCOUNT_UNAVAILABLE):
            await rig.call("manual_send", text="Hello")
        assert (await push(rig, "generic"))[0] == 503
        assert (await rig.history(), rig.platform.calls) == ([], [])


@pytest.mark.parametrize("by", ["refresh", "itself"])
async def test_once_proven_it_answers_what_has_waited(rig, by):
    async with rig.run() as runtime:
        await rig.say("Hi")
        prove(rig)
        if by == "refresh":
            await runtime.account_refresh(account="shop")
        else:
            await trio.sleep(31)
        assert (await state(rig), rig.received()) == ("ready", ["re: Hi"])


async def test_proof_of_another_identity_is_no_proof(rig):
    async with rig.run():
        await rig.say("Hi")
        prove(rig, id="someone-else")
        await trio.sleep(600)
        assert (await state(rig), rig.platform.calls) == ("failed", [])


async def test_proof_outlasts_a_restart_at_which_the_platform_shows_none(rig):
    prove(rig)
    async with rig.run():
        pass
    prove(rig, False)
    async with rig.run():
        await rig.say("Hi")
        assert (await state(rig), rig.received()) == ("ready", ["re: Hi"])


async def test_one_added_while_running_stays_unchecked_across_a_restart(rig):
    async with rig.run(accounts={}, routes=[]) as runtime:
        preview = await runtime.account_preview(name="shop", platform="memory")
        await runtime.account_confirm(setup_id=preview.setup_id)
        assert preview.authorization.state == await state(rig) == "unchecked"
    async with rig.run(accounts={}, routes=[]) as runtime:
        assert await state(rig) == "unchecked"
        prove(rig)
        await runtime.account_refresh(account="shop")
        await add_route(rig)
        await rig.say("Hi")
    assert rig.received() == ["re: Hi"]
