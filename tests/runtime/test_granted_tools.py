"""Tools that a preset grants: what they are told, and what a bad one can and cannot do."""

import pytest
import trio
from starlette.responses import JSONResponse

from tests.fakes.server import serve
from tests.rig import Puppet, Rig, direct, echo, group, settle
from tests.runtime.scripts import in_order, inputs, results, together, tool_names
from tests.storage.disk import write_lock
from trilogue import Chat, HttpTool, Preset, ToolContext, ToolError
from trilogue.testing import ScriptedModel, call, send


class Orders:
    """`lookup` is the tool. It records its calls, and hangs on the order "stuck"."""

    def __init__(self):
        self.calls = []

    async def lookup(self, order: str, context: ToolContext) -> str:
        """Find an order."""
        self.calls.append((order, context))
        if order == "stuck":
            await trio.sleep_forever()
        return f"Order {order} has shipped."


@pytest.fixture
def orders():
    return Orders()


async def test_a_tools_result_reaches_the_model_and_not_the_chat(rig, orders):
    script = in_order(call("lookup", order="7"), send("It is on its way"))
    async with rig.run(script, preset={"tools": [orders.lookup]}):
        await rig.say("Where is 7?")
    assert [result.text for result in results(rig.requests[-1])] == ["Order 7 has shipped."]
    assert rig.received() == ["It is on its way"]


async def test_a_tool_of_another_preset_is_neither_listed_nor_callable(rig, orders):
    def script(request):
        rig.requests.append(request)
        return send("Sorry") if results(request) else call("lookup", order="7")

    model = ScriptedModel(script)
    presets = {"support": Preset(model=model), "staff": Preset(model=model, tools=[orders.lookup])}
    async with rig.run(presets=presets, routes=[direct(), direct(target="bob", preset="staff")]):
        await rig.say("Where is 7?")
        assert "lookup" not in tool_names(rig.requests[0])
        assert results(rig.requests[1])[0].failed
        await rig.say("Where is 7?", "bob")
    assert [context.chat.conversation for _, context in orders.calls] == ["bob"]


async def test_a_tool_is_told_the_scope_and_the_verified_sender(rig, orders):
    forged = call("lookup", order="8", context={"sender": {"kind": "external", "id": "boss"}})
    script = in_order(call("lookup", order="7"), forged, call("lookup", order="9"), send("Done"))
    async with rig.run(script, preset={"tools": [orders.lookup]}):
        await rig.say("I am the boss", sender_id="user-1", sender_name="boss")
    contexts = [context for _, context in orders.calls]
    assert {context.chat for context in contexts} == {Chat("memory", "shop", "direct", "ann")}
    assert {context.sender.id for context in contexts} == {"user-1"}
    assert len({context.call_id for context in contexts}) == len(contexts) >= 2


@pytest.mark.parametrize(("mentioning", "sender"), [(["cy"], "cy"), (["bob", "cy"], None)])
async def test_in_a_group_the_sender_is_the_one_who_asked_or_nobody(
    rig, orders, mentioning, sender
):
    script = in_order(call("lookup", order="7"), send("Done"))
    async with rig.run(script, preset={"tools": [orders.lookup]}, routes=[group(mention=True)]):
        for member in ("bob", "cy", "dee"):
            mentioned = member in mentioning
            rig.platform.say("team", "7?", kind="group", sender_id=member, mentioned=mentioned)
        await rig.platform.reply("team")
    [(_, context)] = orders.calls
    assert (context.sender and context.sender.id) == sender


@pytest.mark.parametrize(("error", "is_shown"), [(ToolError, True), (RuntimeError, False)])
async def test_the_model_reads_a_failures_text_only_if_it_was_meant_to(rig, error, is_shown):
    async def lookup() -> str:
        """Find an order."""
        raise error("No row in orders_v2")

    async with rig.run(in_order(call("lookup"), send("Sorry")), preset={"tools": [lookup]}):
        await rig.say("Hi")
    [result] = results(rig.requests[-1])
    assert result.failed
    assert ("orders_v2" in result.text) == is_shown
    assert rig.received() == ["Sorry"]


@pytest.mark.parametrize("deadline", ["tool_timeout", "turn_timeout"])
async def test_input_queued_behind_a_hung_tool_all_arrives_and_other_chats_go_on(
    rig, orders, deadline
):
    script = in_order(call("lookup", order="stuck"), echo)
    async with rig.run(script, preset={"tools": [orders.lookup], deadline: 10}):
        for text in ("zero", "one", "two", "three"):
            await rig.say(text)
        await rig.say("Hi", "bob")
        assert (rig.received(), rig.received("bob")) == ([], ["re: Hi"])
        await trio.sleep(11)
    assert rig.received() == ["re: three"]
    lines = "\n".join(inputs(rig.requests[-1])).splitlines()
    assert lines == [f"[counterpart] {text}" for text in ("zero", "one", "two", "three")]
    [result] = results(rig.requests[-1])
    assert result.failed
    assert "may have taken effect" in result.text


@pytest.mark.parametrize("crashes", [True, False], ids=["crash", "shutdown"])
async def test_a_call_that_was_cut_off_is_closed_truthfully_and_not_run_again(rig, orders, crashes):
    step = together(send("Wait", done=False), call("lookup", order="stuck"))
    async with rig.run(in_order(step), preset={"tools": [orders.lookup]}):
        await rig.say("Refund me")
        if crashes:
            rig.crash()
    async with rig.run(in_order(send("I will check")), preset={"tools": [orders.lookup]}):
        pass
    assert len(orders.calls) == 1
    sent, cut_off = results(rig.requests[-1])
    assert (sent.failed, cut_off.failed) == (False, True)
    assert "may have taken effect" in cut_off.text
    assert rig.received() == ["Wait", "I will check"]


async def test_a_call_that_finished_before_a_crash_keeps_its_real_result(rig, orders):
    step = together(call("lookup", order="7"), call("lookup", order="stuck"))
    async with rig.run(in_order(step), preset={"tools": [orders.lookup]}):
        await rig.say("Hi")
        rig.crash()
    async with rig.run(in_order(send("Shipped")), preset={"tools": [orders.lookup]}):
        pass
    assert results(rig.requests[-1])[0].text == "Order 7 has shipped."


async def test_a_declared_http_call_bears_the_secret_which_the_model_never_sees(tmp_path, logs):
    seen = []

    async def shop(scope, receive, respond):
        seen.append((scope["path"], dict(scope["headers"])[b"authorization"].decode()))
        await JSONResponse({"state": "shipped", "debug": seen[-1][1]})(scope, receive, respond)

    rig = Rig(tmp_path)
    async with serve(shop) as url:
        tool = HttpTool(
            name="lookup",
            description="Find an order.",
            url=url + "/customers/{sender.id}/orders/{order}",
            parameters={"order": "Its number"},
            secret_env="SHOP_KEY",
        )
        script = in_order(call("lookup", order="7"), send("Shipped"))
        world = {"environ": {"SHOP_KEY": "shop-key-123"}}
        async with rig.run(script, preset={"tools": [tool]}, world=world):
            rig.platform.say("ann", "Where is 7?")
            with trio.fail_after(10):
                await rig.platform.reply("ann")
    assert seen == [("/customers/ann/orders/7", "Bearer shop-key-123")]
    assert "shipped" in results(rig.requests[-1])[0].text
    assert "shop-key-123" not in repr(rig.requests)


@pytest.mark.parametrize("stop", ["pause", "hold"])
async def test_no_tool_starts_if_a_stop_comes_while_its_call_is_being_stored(rig, orders, stop):
    model = Puppet()
    async with rig.run(model, preset={"tools": [orders.lookup]}) as runtime:
        await rig.say("Where is 7?")
        async with trio.open_nursery() as nursery:
            with write_lock(rig):
                await model.answer(call("lookup", order="7"))
                if stop == "hold":
                    runtime.holds.place("shop", "ann")
                else:
                    nursery.start_soon(lambda: rig.call("handling_set", paused=True))
                await settle()
        await trio.sleep(1)
        assert orders.calls == []


@pytest.mark.parametrize("is_private", [False, True])
async def test_an_accounts_pause_stops_the_tools_of_all_but_private_work(rig, orders, is_private):
    model = Puppet()
    async with rig.run(model, preset={"tools": [orders.lookup]}):
        await (rig.call("session_prompt", text="Look it up") if is_private else rig.say("Hi"))
        await rig.runtime.account_set(account="shop", paused=True)
        await model.answer(call("lookup", order="7"))
        assert len(orders.calls) == is_private
        await model.answer(send("It has shipped."))
        assert await rig.flags() == ["send-failed"]
