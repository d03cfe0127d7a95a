"""How supervisors and registries nest."""

import contextvars

import trio

from tests.supervision.support import Worker, fails, outline
from trilogue.supervision import Node, Registry, open_supervisor


async def test_nested_branches_join_the_tree_and_inherit_hooks(autojump_clock):
    heard = []
    registry = Registry(
        "rooms", Worker, idle_after=60, on_crash=lambda key, _: heard.append(("rooms", key))
    )

    def hook(name):
        return lambda crash: heard.append((name, crash.path))

    async def building():
        async with open_supervisor("floor", on_crash=hook("floor")) as floor:
            floor.start("rooms", registry.run)
            await trio.sleep_forever()

    async with open_supervisor("root", on_crash=hook("root")) as root:
        root.start("building", building)
        await trio.sleep(1)
        registry.summon(7).jobs.offer(fails())
        await trio.sleep(1)
        assert outline(root.tree()) == {"building": {"floor": {"rooms": {"7": {}}}}}
    path = "root/building/floor/rooms/7"
    assert heard == [("rooms", 7), ("floor", path), ("root", path)]


async def test_a_closed_branch_leaves_the_tree(autojump_clock):
    async def run():
        async with open_supervisor("brief"):
            await trio.sleep(2)
        await trio.sleep_forever()

    async with open_supervisor("root") as root:
        root.start("child", run)
        await trio.sleep(1)
        assert outline(root.tree()) == {"child": {"brief": {}}}
        await trio.sleep(2)
        assert outline(root.tree()) == {"child": {}}


async def test_the_plain_tasks_of_a_registry_actor_are_leaves(autojump_clock, nursery):
    async def job():
        async with trio.open_nursery() as plain, open_supervisor("tools") as tools:
            plain.start_soon(trio.sleep_forever, name="turn")
            plain.start_soon(trio.sleep_forever, name="send")
            tools.start("browser", trio.sleep_forever)
            await trio.sleep_forever()

    registry = Registry("rooms", Worker, idle_after=60)
    assert registry.tree() == Node("rooms", "stopped")
    await nursery.start(registry.run)
    registry.summon("a").jobs.offer(job)
    await trio.sleep(1)
    assert outline(registry.tree()) == {"a": {"tools": {"browser": {}}, "send": {}, "turn": {}}}


async def test_an_actor_has_the_context_of_its_host_not_of_its_summoner(autojump_clock, nursery):
    who, seen = contextvars.ContextVar("who"), []

    async def job():
        seen.append(who.get())

    registry = Registry("rooms", Worker, idle_after=60)
    token = who.set("host")
    await nursery.start(registry.run)
    who.set("summoner")
    registry.summon("a").jobs.offer(job)
    who.reset(token)
    await trio.sleep(1)
    assert seen == ["host"]
