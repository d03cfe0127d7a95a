"""A change made under an operation id happens once, and can be asked about afterwards."""

import trio

from tests.rig import now
from tests.runtime.probes import account, add_route, refused, together
from trilogue import Workspace
from trilogue.domain.access import Caller

PAUSE = {"account": "shop", "conversation": "ann", "paused": True, "operation_id": "op1"}


async def test_every_change_repeated_after_a_crash_gives_its_first_result_and_does_nothing(rig):
    settings = {"routes": [], "workspaces": {"sales": Workspace()}}
    ann = {"account": "shop", "conversation": "ann"}
    made = []

    async def change(operation, **arguments):
        arguments["operation_id"] = f"op{len(made)}"
        made.append((operation, arguments, await rig.runtime.call(operation, arguments)))
        return made[-1][-1]

    async def state():
        shop = await account(rig)
        return shop.revision, await rig.runtime.route_list(), await rig.customer(), await rig.log()

    async with rig.run(lambda _: "Noted.", **settings):
        route = await change("route_create", account="shop", kind="direct", preset="support")
        await change("session_prompt", **ann, text="How is it going?")
        await change("handling_set", **ann, paused=True)
        await change("handling_resolve", **ann)
        await change("account_set", account="shop", paused=True)
        await change("account_set", account="shop", paused=False)
        await change("route_save", id=route.id, revision=1, debounce="1s")
        await change("route_rebind", id=route.id, revision=2, workspace="default", to="sales")
        await change("route_delete", id=route.id, revision=3, workspace="sales")
        before = await state()
        rig.crash()
    await trio.sleep(365 * 86400)
    async with rig.run(**settings) as runtime:
        for operation, arguments, result in made:
            assert await runtime.call(operation, arguments) == result
            assert await state() == before


async def test_a_repeat_gets_its_first_result_even_if_the_settings_have_moved_on(rig):
    async with rig.run(routes=[]):
        route = await add_route(rig, operation_id="op1")
    async with rig.run(routes=[], presets={}):
        assert await add_route(rig, operation_id="op1") == route


async def test_an_id_cannot_be_used_for_other_content_or_another_operation(rig):
    async with rig.run() as runtime:
        await runtime.handling_set(**PAUSE)
        with refused("IM_OPERATION_REUSED", "new one"):
            await runtime.handling_set(**PAUSE | {"paused": False})
        with refused("IM_OPERATION_REUSED"):
            await rig.call("handling_resolve", operation_id="op1")
        assert (await rig.customer()).paused


async def test_one_id_used_twice_at_once_changes_once(rig):
    async with rig.run(routes=[]) as runtime:
        outcomes = await together(*(add_route(rig, operation_id="op1") for _ in range(3)))
        assert outcomes == ["applied"] * 3
        assert len((await runtime.route_list()).items) == 1


async def test_calls_without_an_id_are_separate_changes(rig):
    async with rig.run():
        epochs = [(await rig.call("handling_set", paused=p)).epoch for p in (True, False, True)]
    assert epochs == [1, 2, 3]


async def test_a_receipt_tells_who_did_what_and_when(rig):
    async with rig.run() as runtime:
        result, at = await runtime.call("handling_set", PAUSE, caller=Caller("admin")), now()
    async with rig.run() as runtime:
        receipt = await runtime.receipt_get(operation_id="op1")
    assert (receipt.operation, receipt.actor, receipt.at) == ("handling_set", "admin", at)
    assert (receipt.result["epoch"], receipt.error) == (result.epoch, None)


async def test_a_refusal_has_a_receipt_and_is_given_again(rig):
    async with rig.run() as runtime:
        with refused("IM_ROUTE_INVALID") as first:
            await add_route(rig, kind="group", operation_id="op1")
    async with rig.run() as runtime:
        with refused("IM_ROUTE_INVALID"):
            await add_route(rig, kind="group", operation_id="op1")
        receipt = await runtime.receipt_get(operation_id="op1")
    assert (receipt.error.code, receipt.error.message) == ("IM_ROUTE_INVALID", str(first.value))


async def test_after_a_call_cancelled_at_any_point_its_receipt_tells_the_truth(rig):
    applied = []
    async with rig.run() as runtime:
        for steps in range(12):
            name = f"chat{steps}"
            async with trio.open_nursery() as nursery:
                arguments = PAUSE | {"conversation": name, "operation_id": name}
                nursery.start_soon(runtime.call, "handling_set", arguments)
                for _ in range(steps):
                    await trio.lowlevel.checkpoint()
                nursery.cancel_scope.cancel()
            [found] = await together(runtime.receipt_get(operation_id=name))
            await trio.sleep(1)
            applied.append(runtime.is_blocked("shop", name))
            assert found == ("applied" if applied[-1] else "IM_RECEIPT_NOT_FOUND")
    assert set(applied) == {False, True}


async def test_a_mistaken_call_gets_a_code_a_cause_and_a_next_step(rig):
    async with rig.run() as runtime:
        with refused("IM_OPERATION_NOT_FOUND", "Did you mean 'handling_set'"):
            await runtime.call("handling_sett", PAUSE)
        with refused("IM_INVALID", "Did you mean 'duration'"):
            await runtime.handling_set(**PAUSE, duraton=5)
        with refused("IM_RECEIPT_NOT_FOUND", "safe to make the call again"):
            await runtime.receipt_get(operation_id="op1")
