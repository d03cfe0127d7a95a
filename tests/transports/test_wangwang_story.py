"""The real runtime on a Wangwang account, against the fake gateway."""

import contextlib

import pytest

import trilogue
from tests.fakes.server import serve
from tests.fakes.wangwang import STAFF, FakeWangwang, ok
from tests.transports.support import until
from trilogue.domain.settings import World

CHAT = {"account": "shop", "conversation": "c1"}


async def parrot(turn):
    heard = [m.text or m.format for m in turn.messages if m.sender.kind == "external"]
    return f"re: **{heard[-1]}**" if heard else None


@pytest.fixture
def api():
    return FakeWangwang()


@contextlib.asynccontextmanager
async def open_shop(folder, api):
    async with serve(api) as url:
        account = trilogue.Account("wangwang", access_key_secret_env="SECRET", **api.options(url))
        async with trilogue.open_runtime(
            folder / "data",
            accounts={"shop": account},
            routes=[trilogue.Route(account="shop", kind="direct", preset="parrot")],
            presets={"parrot": trilogue.Preset(agent=parrot)},
            world=World(environ={"SECRET": api.secret}),
        ) as runtime:
            await until(lambda: api.calls)
            yield runtime


async def reply_is(runtime, state):
    async def find():
        return [r for r in (await runtime.outbox_list(**CHAT)).items if r.state == state]

    [reply] = await until(find)
    return reply


async def history(runtime, length):
    async def find():
        items = (await runtime.history_list(**CHAT)).items
        return len(items) >= length and [(m.sender.kind, m.text) for m in items]

    return await until(find)


async def test_the_account_is_unchecked_until_a_buyer_has_written(tmp_path, api):
    async with open_shop(tmp_path, api) as runtime:
        assert (await runtime.account_refresh(account="shop")).authorization.state == "unchecked"
        api.say("Rye")
        assert (await runtime.account_refresh(account="shop")).authorization.state == "ready"
        await reply_is(runtime, "sent")
    assert api.texts() == ["re: Rye"]


async def test_each_buyer_gets_their_own_answer_and_its_echo_adds_nothing(tmp_path, api):
    api.say(None, "c2", "b2", msgType=7)
    api.say("Rye")
    async with open_shop(tmp_path, api) as runtime:
        await reply_is(runtime, "sent")
        await until(lambda: api.texts("b2"))
        api.say("I will take this one", senderType=STAFF)
        question, answer, remark = await history(runtime, 3)
    assert (question, remark) == (("external", "Rye"), ("human-native", "I will take this one"))
    # An echo that beats the send's response is kept as the platform wrote it.
    assert answer in [("ai", "re: **Rye**"), ("ai", "re: Rye")]
    assert (api.texts("b1"), api.texts("b2")) == (["re: Rye"], ["re: unsupported"])


async def test_nothing_is_sent_where_no_buyer_has_written(tmp_path, api):
    api.say("Anyone there?", senderType=STAFF)
    async with open_shop(tmp_path, api) as runtime:
        await history(runtime, 1)
        await runtime.manual_send(**CHAT, text="Hello")
        reply = await reply_is(runtime, "pre-send-failed")
    assert "WANGWANG_DIRECT_RECIPIENT_UNAVAILABLE" in reply.reason
    assert {name for name, _ in api.calls} == {"events"}


async def test_a_send_in_doubt_is_confirmed_by_the_status_call(tmp_path, api):
    api.say("Rye")
    api.overrides["messages"].append(ok(messageId="m9", status="reviewing"))
    api.overrides["messages/status"].append(ok(messageId="m9", state="sent"))
    async with open_shop(tmp_path, api) as runtime:
        reply = await reply_is(runtime, "result-unknown")
        await runtime.manual_confirm(**CHAT, request_id=reply.request_id)
        assert (await reply_is(runtime, "sent")).message_ids == ["m9"]
    calls = [(name, query.get("messageId")) for name, query in api.calls if name != "events"]
    assert calls == [("messages", None), ("messages/status", "m9")]
