"""A transmission that the platform took, and later could not deliver, has bound nothing."""

import pytest

from tests.rig import settle
from tests.runtime.contacts import bind, bound, noted, start, texts, transmit
from trilogue.domain.messages import Page, Quote, Report
from trilogue.storage.writes import inbox


async def fail(runtime, sent):
    report = Report(conversation="ann", message_id=sent.message_id, failure="Outside the window")
    page = Page(reports=[report])
    await runtime._services.store.write(inbox.store_page, "shop", page, None, "route")
    await settle()


async def test_its_binding_ends(rig):
    async with rig.run(noted, routes=[]) as runtime:
        await fail(runtime, await transmit(runtime, sessionId=await start(runtime)))
        assert await bound(runtime) == {}
        assert (await runtime.account_list()).items[0].listener.state == "stopped"


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
async def test_the_binding_that_it_displaced_comes_back(rig, order):
    async with rig.run(noted) as runtime:
        first, *later = [await start(runtime) for _ in range(3)]
        await bind(runtime, first)
        sent = [await transmit(runtime, sessionId=session) for session in later]
        await fail(runtime, sent[order[0]])
        assert await bound(runtime) == {"ann": later[order[1]]}
        await fail(runtime, sent[order[1]])
        await rig.say("Yes", quote=Quote(sent[0].message_id))
        assert [len(await texts(runtime, each)) for each in (first, *later)] == [1, 0, 0]
