"""A session plays the user: with tools, or in plain text."""

import trio

import trilogue
from tests.rig import direct, settle
from trilogue.testing import ScriptedModel, call

from .support import (
    Rehearsal,
    as_session,
    create,
    new_user,
    offline,
    refused,
    set_target,
    start,
    tools_of,
    verify,
)

PLAYING = {"im_sim_send_as_member", "im_sim_send_as_managed_human", "im_sim_stop"}


def player(script, **options):
    return trilogue.Preset(model=ScriptedModel(script), **options)


async def test_the_tools_come_with_the_target_and_never_to_the_tested_agent(rig):
    async with offline(rig) as runtime:
        user = await new_user(runtime)
        usual = await tools_of(runtime, user)
        assert not any(name.startswith("im_sim") for name in usual)
        await set_target(runtime)
        assert await tools_of(runtime, user) == usual | {"im_sim_create"}
        rehearsal = await create(rig, user)
        # Nothing is left by which it could write to a person, or have another session do so.
        assert await tools_of(runtime, user) == PLAYING | {"im_sim_create"}
        with refused("SIMULATION_INSTANCE_ACTIVE"):
            await create(rig, user, "bob")
        tested = rehearsal.record.session
        assert await tools_of(runtime, tested) == set()
        with refused("FORBIDDEN"):
            await as_session(runtime, tested, "im_sim_stop")
        with refused("FORBIDDEN"):
            await as_session(runtime, await new_user(runtime), "im_sim_stop")
        await rehearsal.stop()
        assert await tools_of(runtime, user) == usual | {"im_sim_create"}
        assert (await create(rig, user)).id != rehearsal.id


async def test_a_model_creates_speaks_hears_and_stops(rig):
    steps = [
        call("im_sim_create", conversationId="ann"),
        call("im_sim_send_as_member", text="hello"),
        "Sent.",
        call("im_sim_stop", reason="Satisfied"),
        "It echoes.",
    ]

    async def script(request):
        await trio.sleep(0 if steps[0] == "Sent." else 1)
        return steps.pop(0)

    async with offline(rig, user=player(script)) as runtime:
        await set_target(runtime)
        bystander, user = await new_user(runtime), await new_user(runtime, prompt="Test it")
        await trio.sleep(10)
        role = await runtime.simulation_lookup(session=user)
        record, rehearsal = role.simulation, Rehearsal(rig, role.simulation)
        assert (role.role, role.peer) == ("user", record.session)
        other = await runtime.simulation_lookup(session=record.session)
        assert (other.role, other.peer, other.simulation) == ("tested", user, record)
        assert (record.state, record.stopped_by, record.reason) == ("stopped", user, "Satisfied")
        assert await rehearsal.heard() == ["re: hello"]
        assert (await runtime.agent_output(sessionId=user)).output.endswith("It echoes.")
        assert await rehearsal.log(bystander) == []
        with refused("SIMULATION_INSTANCE_NOT_FOUND"):
            await runtime.simulation_lookup(session=bystander)


async def test_the_user_hears_an_operator_but_not_itself(rig):
    async with offline(rig, lambda _: call("im_stay_silent", reason="Theirs")) as runtime:
        await set_target(runtime)
        user = await new_user(runtime)
        rehearsal = await create(rig, user)
        await as_session(runtime, user, "im_sim_send_as_managed_human", text="Mine")
        await rehearsal.say("Yours", as_operator=True)
        assert rig.requests[0].messages[0].text == "[operator from console] Mine"
        assert await rehearsal.heard() == ["Yours"]


async def test_instances_keep_apart_and_outlive_their_target_and_route(rig):
    await verify(rig)
    async with offline(rig, routes=[]) as runtime:
        route = await runtime.route_create(account="shop", kind="direct", preset="support")
        target = await set_target(runtime)
        with refused("CONFLICT"):
            await set_target(runtime)
        one = await create(rig, await new_user(runtime))
        two = await create(rig, await new_user(runtime))
        await runtime.route_delete(id=route.id, revision=1, workspace="default")
        with refused("SIMULATION_TARGET_INVALID"):
            await create(rig, await new_user(runtime))
        await runtime.simulation_target_delete(workspace="default", revision=target.revision)
        assert (await runtime.simulation_target_list()).items == []
        await one.say("one")
        await one.stop()
        await as_session(runtime, two.record.user.session, "im_sim_send_as_member", text="two")
        await settle()
        assert (await one.texts(), await one.heard()) == (["one", "re: one"], ["re: one"])
        assert (await two.texts(), await two.heard()) == (["two", "re: two"], ["re: two"])
        assert [each.id for each in (await runtime.simulation_list(active=True)).items] == [two.id]


async def test_two_models_that_never_stop_are_ended_by_the_message_limit(rig):
    def chatter(request):
        return call("im_sim_send_as_member", text="More")

    async with offline(rig, user=player(chatter, max_steps=100)) as runtime:
        rehearsal = await start(rig, user_preset="user", message_limit=5)
        record = await rehearsal.do("wait_stopped")
        assert (record.stopped_by, record.reason) == ("limit", "It reached its message limit, 5.")
        assert (await rehearsal.texts()).count("More") == 5
        assert await tools_of(runtime, record.user.session) == set()


async def test_a_small_model_plays_in_plain_text(rig):
    systems = set()

    def chatter(request):
        systems.add(request.system)
        return f"Line {len(request.messages) // 2}"

    async with offline(rig, user=player(chatter, reply="final-text")):
        cast = {"user_preset": "user", "persona": "Ann, in a hurry", "goal": "A refund"}
        rehearsal = await start(rig, message_limit=2, **cast)
        lull = await rehearsal.do("wait", after=0)
        said = [message.text for message in lull.messages]
        assert (lull.state, said) == ("stopped", ["Line 0", "re: Line 0", "Line 1", "re: Line 1"])
        [system] = systems
        assert "Ann, in a hurry" in system
        assert "A refund" in system
        assert "transmit_message" not in system
        cue = (await rehearsal.log(rehearsal.record.user.session))[0].entry["text"]
        assert "What you want: A refund" in cue


async def test_the_time_limit_holds_across_a_restart(rig):
    async with offline(rig):
        rehearsal = await start(rig, time_limit="10m")
        await trio.sleep(400)
    async with offline(rig):
        record = await rehearsal.do("wait_stopped", timeout=3600)
        assert record.reason == "It reached its time limit, 600 s."
        assert round(record.ended_at - record.created_at) == 600


async def test_a_function_that_runs_again_after_a_crash_repeats_nothing(rig):
    async def play(turn):
        if turn.prompt == "Test it":
            await turn.call("im_sim_create", conversationId="ann")
            await turn.call("im_sim_send_as_member", text="hello")
            await trio.sleep(5)

    user = trilogue.Preset(agent=play)
    async with offline(rig, user=user, routes=[direct()]) as runtime:
        await set_target(runtime)
        await new_user(runtime, prompt="Test it")
        await settle()
        rig.crash()
    async with offline(rig, user=user) as runtime:
        [record] = (await runtime.simulation_list()).items
        rehearsal = Rehearsal(rig, record)
        assert (await rehearsal.do("wait")).quiet
        assert await rehearsal.texts() == ["hello", "re: hello"]
        assert await rehearsal.heard() == ["re: hello"]
        log = await rehearsal.log(record.user.session)
        assert {each.entry["result"] for each in log if each.kind == "end"} == {"answered"}


async def test_no_real_contact_can_be_bound_to_either_session(rig):
    async with offline(rig) as runtime:
        record = (await start(rig, user_preset="user", goal="A refund")).record
        for session in (record.session, record.user.session):
            with refused("INVALID", "cannot be bound"):
                await runtime.binding_create(alias="shop", contact_ref="bob", sessionId=session)


async def test_its_workspace_stays_until_it_has_stopped(rig):
    await verify(rig)
    async with offline(rig, routes=[]) as runtime:
        revision = (await runtime.workspace_save(name="trial")).revision
        route = await runtime.route_create(
            account="shop", kind="direct", preset="support", workspace="trial"
        )
        rehearsal = await start(rig)
        await runtime.route_delete(id=route.id, workspace="trial", revision=route.revision)
        with refused("CONFLICT", rehearsal.id):
            await runtime.workspace_delete(name="trial", revision=revision)
        await rehearsal.stop()
        await runtime.workspace_delete(name="trial", revision=revision)
