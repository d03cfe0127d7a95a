"""Which route decides, how routes are edited, and who owns the declared ones."""

import pytest
import trio

from tests.rig import direct, group
from tests.runtime.probes import (
    add_route,
    batches,
    edit_route,
    refused,
    senders,
    set_account,
    silent,
    together,
)
from trilogue import Preset, Workspace
from trilogue.testing import ScriptedModel, send

EDITABLE = {"routes": [], "workspaces": {"sales": Workspace(), "billing": Workspace()}}


async def listed(rig):
    return (await rig.runtime.route_list()).items


def at(route, **more):
    return {"id": route.id, "revision": route.revision} | more


async def test_a_specific_route_beats_the_one_for_all(rig):
    presets = {name: Preset(model=ScriptedModel(lambda _, n=name: send(n))) for name in "ab"}
    async with rig.run(routes=[direct(preset="a"), direct(target=42, preset="b")], presets=presets):
        await rig.say("hi", "ann")
        await rig.say("hi", "42")
    assert (rig.received("ann"), rig.received("42")) == (["a"], ["b"])


async def test_disabling_a_specific_route_does_not_let_all_take_over_but_deleting_it_does(rig):
    async with rig.run() as runtime:
        route = await add_route(rig, target="ann", enabled=False)
        await rig.say("one")
        assert (await senders(rig), rig.requests) == ([("external", "one")], [])
        await runtime.route_delete(**at(route, workspace="default"))
        await rig.say("two")
    assert rig.received() == ["re: two"]


async def test_an_account_pause_beats_every_route(rig):
    async with rig.run(routes=[direct(debounce=5), direct(target="bob", debounce=5)]):
        await rig.say("hi", "ann")
        await rig.say("hi", "bob")
        await set_account(rig, paused=True)
        await trio.sleep(600)
        assert rig.requests == []
        await set_account(rig, paused=False)
    assert rig.received("ann") == rig.received("bob") == ["re: hi"]


async def test_a_direct_route_does_not_answer_groups(rig):
    async with rig.run():
        await rig.say("hi", "team", kind="group", mentioned=True)
        assert await senders(rig, "team") == [("external", "hi")]
    assert rig.requests == []


async def test_a_message_whose_route_is_disabled_while_it_waits_is_flagged(rig):
    async with rig.run(routes=[direct(debounce=5)]):
        await rig.say("hi")
        await edit_route(rig, enabled=False)
        await trio.sleep(60)
        assert await rig.flags() == ["waiting"]
    assert rig.requests == []


async def test_unlisted_senders_are_stored_and_never_heard_but_the_operator_always_is(rig):
    async with rig.run(silent, routes=[group(mention=True, allow_from=[7])]):
        await rig.say("unlisted", "team", kind="group", sender_id="8", mentioned=True)
        assert rig.requests == []
        await rig.say("listed", "team", kind="group", sender_id="7", mentioned=True)
        await rig.operator_types("operator", "team", kind="group")
        assert len(await rig.history("team")) == 3
        assert await batches(rig, "team") == [["listed"], ["operator"]]
    assert "unlisted" not in repr(rig.requests)


async def test_a_sender_struck_off_while_their_message_waits_is_not_answered(rig):
    async with rig.run(routes=[]):
        await add_route(rig, debounce=5)
        await rig.say("hi")
        await edit_route(rig, allow_from=["bob"])
        await trio.sleep(60)
    assert rig.requests == []


async def test_a_bad_route_is_refused_with_its_cause_and_not_stored(rig):
    async with rig.run(**EDITABLE):
        for options, code, cause in [
            ({"kind": "group"}, "IM_ROUTE_INVALID", "needs a trigger"),
            ({"mention": True}, "IM_ROUTE_INVALID", "direct route"),
            ({"kind": "group", "every_n": 1001}, "IM_ROUTE_INVALID", "1000"),
            ({"preset": ""}, "IM_ROUTE_INVALID", "preset cannot be empty"),
            ({"preset": "suport"}, "IM_ROUTE_INVALID", "Did you mean 'support'"),
            ({"workspace": "sale"}, "IM_ROUTE_INVALID", "Did you mean 'sales'"),
            ({"preset": None, "controller": "gate"}, "IM_ROUTE_INVALID", "name its preset"),
            ({"account": "shopp"}, "IM_ACCOUNT_NOT_FOUND", "Did you mean 'shop'"),
            ({"debounce": "soon"}, "IM_INVALID", "'debounce'"),
        ]:
            with refused(code, cause):
                await add_route(rig, **options)
        assert await listed(rig) == []


async def test_a_second_route_for_one_target_is_a_conflict(rig):
    async with rig.run(**EDITABLE):
        route = await add_route(rig)
        with refused("IM_CONFLICT", route.id):
            await add_route(rig, workspace="sales")
        assert await listed(rig) == [route]


async def test_save_replaces_only_what_it_is_given_and_never_the_workspace(rig):
    async with rig.run(**EDITABLE):
        await add_route(rig, workspace="sales", controller="gate")
        saved = await edit_route(rig, debounce="2s")
        assert (saved.preset, saved.controller, saved.workspace) == ("support", "gate", "sales")
        assert (saved.debounce, saved.revision) == (2, 2)
        with refused("IM_INVALID", "'workspace'"):
            await edit_route(rig, workspace="billing")
        with refused("IM_ROUTE_INVALID", "name its preset"):
            await edit_route(rig, preset=None)
        assert await listed(rig) == [saved]
        cleared = await edit_route(rig, preset=None, controller=None)
    assert (cleared.preset, cleared.controller, cleared.debounce) == (None, None, 2)


async def test_an_edit_from_a_stale_revision_or_workspace_is_a_conflict(rig):
    async with rig.run(**EDITABLE) as runtime:
        stale = await add_route(rig)
        route = await edit_route(rig, debounce=1)
        for operation, arguments in [
            ("route_save", at(stale, debounce=9)),
            ("route_rebind", at(stale, workspace="default", to="sales")),
            ("route_rebind", at(route, workspace="billing", to="sales")),
            ("route_delete", at(stale, workspace="default")),
            ("route_delete", at(route, workspace="billing")),
        ]:
            with refused("IM_CONFLICT"):
                await runtime.call(operation, arguments)
        assert await listed(rig) == [route]


async def test_of_two_rebinds_at_once_one_conflicts(rig):
    async with rig.run(**EDITABLE) as runtime:
        seen, targets = at(await add_route(rig), workspace="default"), ["sales", "billing"]
        outcomes = await together(*(runtime.route_rebind(**seen, to=to) for to in targets))
        [route] = await listed(rig)
    assert sorted(outcomes) == ["IM_CONFLICT", "applied"]
    assert (route.workspace, route.revision) == (targets[outcomes.index("applied")], 2)


async def test_a_route_deleted_and_made_again_is_another_route(rig):
    async with rig.run(**EDITABLE) as runtime:
        old = await add_route(rig)
        await rig.say("one")
        await runtime.route_delete(**at(old, workspace="default"))
        new = await add_route(rig)
        with refused("IM_ROUTE_NOT_FOUND"):
            await runtime.route_save(**at(old, enabled=False))
        await rig.say("two")
        sessions = (await rig.call("generation_list")).items
    assert new.id != old.id
    assert [session.route_id for session in sessions] == [old.id, new.id]


async def test_unchanged_settings_change_no_route_and_leave_stored_routes_alone(rig):
    routes = [direct(allow_from=[7], debounce="1s", pause_on_human_reply="30m"), group(interval=9)]
    async with rig.run(routes=routes):
        await add_route(rig, target="bob")
        before = await listed(rig)
    async with rig.run(routes=routes[::-1]):
        assert await listed(rig) == before
    assert [route.revision for route in before] == [1, 1, 1]


async def test_changed_settings_revise_a_declared_route_and_remove_one_left_out(rig):
    async with rig.run(routes=[direct(), group(mention=True)]):
        before, _ = await listed(rig)
    async with rig.run(routes=[direct(debounce="2s")]):
        [after] = await listed(rig)
    assert (after.id, after.revision, after.debounce) == (before.id, 2, 2)


async def test_operations_cannot_edit_a_declared_route_and_say_where_to(rig):
    async with rig.run(**EDITABLE | {"routes": [direct()]}, declared_in="shop.toml") as runtime:
        [route] = await listed(rig)
        for operation, arguments in [
            ("route_save", at(route, enabled=False, debounce=1)),
            ("route_rebind", at(route, workspace="default", to="sales")),
            ("route_delete", at(route, workspace="default")),
        ]:
            with refused("IM_DECLARED", r"shop\.toml"):
                await runtime.call(operation, arguments)
        assert await listed(rig) == [route]


async def test_a_declared_route_stays_disabled_until_the_settings_say_something_new(rig):
    async with rig.run():
        await edit_route(rig, enabled=False)
    states = []
    for enabled in (True, False, True):
        async with rig.run(routes=[direct(enabled=enabled)]):
            states += [route.enabled for route in await listed(rig)]
    assert states == [False, False, True]


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ([direct(), group()], "route 2: A group route needs a trigger"),
        ([direct(), direct()], "route 2: .*same kind and target"),
        ([direct(account="shopp")], "route 1: .*Did you mean 'shop'"),
        ([direct(preset="suport")], "route 1: .*Did you mean 'support'"),
        ([direct(preset=None)], "route 1: .*no default_preset"),
        ([direct(workspace="sales")], "route 1: .*no workspace 'sales'"),
        ([direct(kind="channel")], "route 1: .*'direct' or 'group'"),
    ],
)
async def test_a_bad_declared_route_stops_the_start_before_anything_is_stored(rig, routes, cause):
    with refused("IM_CONFIG_INVALID", rf"shop\.toml: {cause}"):
        async with rig.run(routes=routes, declared_in="shop.toml"):
            pass
    assert not rig.folder.exists()
