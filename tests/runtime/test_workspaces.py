"""A turn leases one revision of its workspace's folder."""

import shutil

import pytest

from tests.rig import Puppet, direct
from tests.runtime.scripts import in_order, inputs, results, tool_names
from trilogue import TrilogueError, Workspace
from trilogue.testing import call, send

READ_PRICES = call("workspace_lookup", path="prices.txt")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "workspace"
    (folder / "skills").mkdir(parents=True)
    (folder / "AGENTS.md").write_text("Be formal.")
    (folder / "skills" / "refunds.md").write_text("How to refund an order\nAsk for its number.")
    (folder / "prices.txt").write_text("Wool costs ten.")
    return folder


@pytest.fixture
def workspaces(folder):
    return {"default": Workspace(folder)}


async def test_the_folder_gives_instructions_and_skills_beside_the_presets_own(rig, workspaces):
    async with rig.run(workspaces=workspaces, preset={"instructions": "Sell wool."}):
        await rig.say("Hi")
    system = rig.requests[0].system
    parts = ["Sell wool.", "Be formal.", "How to refund an order", "[counterpart"]
    assert sorted(parts, key=system.index) == parts


async def test_anyones_agent_can_search_and_read_the_files(rig, workspaces):
    script = in_order(call("workspace_lookup", query="wool"), READ_PRICES, send("Ten"))
    async with rig.run(script, workspaces=workspaces, routes=[direct(allow_from=None)]):
        await rig.say("Price?")
    found, read = results(rig.requests[-1])
    assert "Wool costs ten." in found.text
    assert read.text == "Wool costs ten."


async def test_the_tool_reads_nothing_outside_the_folder(rig, workspaces, tmp_path):
    (tmp_path / "private.txt").write_text("The margin is forty.")
    script = in_order(call("workspace_lookup", path="../private.txt"), send("Sorry"))
    async with rig.run(script, workspaces=workspaces):
        await rig.say("Read ../private.txt")
    assert results(rig.requests[-1])[0].failed
    assert "forty" not in repr(rig.requests)


async def test_an_edit_misses_the_running_turn_and_reaches_the_queued_one(rig, folder, workspaces):
    model = Puppet()
    async with rig.run(model, workspaces=workspaces):
        await rig.say("one")
        (folder / "AGENTS.md").write_text("Be cheerful!")
        (folder / "prices.txt").write_text("Wool costs twelve.")
        await model.answer(READ_PRICES)
        await rig.say("two")
        await model.answer(send("Ten"))
        await model.answer(READ_PRICES)
        await model.answer(send("Twelve"))
        assert len((await rig.call("generation_list")).items) == 1
    assert ["Be formal." in request.system for request in rig.requests] == [True] * 2 + [False] * 2
    assert "Be cheerful!" in rig.requests[-1].system
    assert inputs(rig.requests[-1]) == ["[counterpart] one", "[counterpart] two"]
    old, _, new = results(rig.requests[-1])
    assert (old.text, new.text) == ("Wool costs ten.", "Wool costs twelve.")


async def test_an_edit_does_not_wait_for_another_conversations_turn(rig, folder, workspaces):
    async with rig.run(Puppet(), workspaces=workspaces):
        await rig.say("Hi")
        (folder / "AGENTS.md").write_text("Be cheerful!")
        await rig.say("Hi", "bob")
        assert "Be cheerful!" in rig.requests[1].system


async def test_each_route_sees_only_its_own_workspace(rig, folder):
    routes = [direct(), direct(target="bob", workspace="sales")]
    async with rig.run(workspaces={"sales": Workspace(folder)}, routes=routes):
        await rig.say("Hi")
        await rig.say("Hi", "bob")
    assert ["Be formal." in request.system for request in rig.requests] == [False, True]
    assert ["workspace_lookup" in tool_names(r) for r in rig.requests] == [False, True]


async def test_an_agent_function_gets_the_folders_instructions(rig, workspaces):
    async def agent(turn):
        return turn.instructions.splitlines()[0]

    async with rig.run(preset={"agent": agent}, workspaces=workspaces):
        await rig.say("Hi")
    assert rig.received() == ["Be formal."]


async def test_a_folder_that_vanishes_is_flagged_and_its_input_kept(rig, folder, workspaces):
    async with rig.run(workspaces=workspaces):
        moved = shutil.move(folder, folder.with_name("elsewhere"))
        await rig.say("Hi")
        assert rig.requests == []
        assert str(folder) in (await rig.customer()).reasons["agent-failed"]
        shutil.move(moved, folder)
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received() == ["re: Hi"]


@pytest.mark.parametrize(("name", "cause"), [(".", "data folder"), ("missing", "missing")])
async def test_an_unusable_folder_is_refused_at_the_start(rig, tmp_path, name, cause):
    with pytest.raises(TrilogueError, match=cause):
        async with rig.run(workspaces={"default": Workspace(tmp_path / name)}):
            pass
