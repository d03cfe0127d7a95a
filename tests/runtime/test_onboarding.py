"""Accounts and workspaces that are made through operations, not declared."""

import json
import stat

import apsw
import attrs
import pytest
import trio

from tests.rig import Platform, settle
from tests.runtime.probes import account, add_route, refused
from tests.storage.disk import Disk
from trilogue import Caller, Notify, Workspace
from trilogue.transports import Identity, Secret, Unauthorized

TOKEN = "good-token-1"


@attrs.frozen
class Options:
    token: Secret
    region: str = "north"


class Keyed(Platform):
    """Knows a token's owner by its last character."""

    options = Options
    token = None

    def connect(self, options):
        self.token = options.token.reveal()
        return self

    async def identify(self):
        if not self.token.startswith("good"):
            raise Unauthorized(f"It does not know {self.token}")
        return Identity(f"bot-{self.token[-1]}")


@pytest.fixture
def start(rig):
    rig.platform = Keyed()
    return lambda **settings: rig.run(accounts={}, routes=[], **settings)


def preview(runtime, token=TOKEN, name="shop", **more):
    return runtime.account_preview(name=name, platform="memory", secrets={"token": token}, **more)


async def add(runtime, **more):
    record = await runtime.account_confirm(setup_id=(await preview(runtime, **more)).setup_id)
    await settle()
    return record


def filed(rig):
    path = rig.folder / "credentials.json"
    return json.loads(path.read_text()) if path.exists() else {}


async def test_a_confirmed_account_answers_and_outlasts_a_restart(rig, start, logs):
    async with start() as runtime:
        await add(runtime)
        await add_route(rig)
        await rig.say("one")
    async with start() as runtime:
        await rig.say("two")
        shown = repr(await runtime.account_list())
    assert rig.received() == ["re: one", "re: two"]
    assert filed(rig) == {"shop": {"token": TOKEN}}
    assert stat.S_IMODE((rig.folder / "credentials.json").stat().st_mode) == 0o600
    assert TOKEN not in shown + repr(logs)
    assert TOKEN.encode() not in (rig.folder / "trilogue.sqlite").read_bytes()


async def test_a_preview_stores_nothing_and_shows_no_secret(rig, start):
    async with start() as runtime:
        setup = await preview(runtime)
        assert (setup.identity.id, setup.authorization.state) == ("bot-1", "ready")
        assert TOKEN not in repr(setup)
        assert ((await runtime.account_list()).items, filed(rig)) == ([], {})
        with refused("IM_INVALID", r"does not know \[secret\]"):
            await preview(runtime, "wrong-token")


async def test_a_cancelled_expired_or_forgotten_setup_cannot_be_confirmed(start):
    async with start() as runtime:
        cancelled, expired = await preview(runtime), await preview(runtime)
        await runtime.account_cancel(setup_id=cancelled.setup_id)
        with refused("IM_ACCOUNT_SETUP_NOT_FOUND"):
            await runtime.account_confirm(setup_id=cancelled.setup_id)
        await trio.sleep(301)
        with refused("IM_ACCOUNT_SETUP_NOT_FOUND"):
            await runtime.account_confirm(setup_id=expired.setup_id)
        forgotten = await preview(runtime)
    async with start() as runtime:
        with refused("IM_ACCOUNT_SETUP_NOT_FOUND"):
            await runtime.account_confirm(setup_id=forgotten.setup_id)


async def test_confirming_again_even_after_a_restart_gives_the_same_single_account(start):
    async with start() as runtime:
        setup_id = (await preview(runtime)).setup_id
        first = await runtime.account_confirm(setup_id=setup_id)
        assert await runtime.account_confirm(setup_id=setup_id) == first
    async with start() as runtime:
        assert await runtime.account_confirm(setup_id=setup_id) == first
        assert len((await runtime.account_list()).items) == 1


async def test_an_identity_must_be_the_one_asked_for_and_new(rig, start):
    async with start() as runtime:
        with refused("IM_IDENTITY_MISMATCH"):
            await preview(runtime, identity="bot-2")
        rival = await preview(runtime, "good-token-2")
        await add(runtime, identity="bot-1")
        with refused("IM_ACCOUNT_EXISTS"):
            await preview(runtime, name="twin")
        with refused("IM_ACCOUNT_EXISTS"):
            await runtime.account_confirm(setup_id=rival.setup_id)
    assert filed(rig) == {"shop": {"token": TOKEN}}


async def test_options_are_described_and_cannot_reach_into_the_environment(start):
    async with start() as runtime:
        platforms = {each.name: each.options for each in (await runtime.platform_list()).items}
        assert platforms.keys() >= {"matrix", "memory", "telegram"}
        assert [attrs.astuple(option) for option in platforms["memory"]] == [
            ("token", True, True, None),
            ("region", False, False, "north"),
        ]
        with refused("IM_INVALID", "Unknown key 'token_env'"):
            await preview(runtime, options={"token_env": "HOME"})


async def test_credentials_are_taken_back_if_the_account_cannot_be_written(rig, start):
    disk = Disk()
    async with start(world=disk.world) as runtime:
        setup_id = (await preview(runtime)).setup_id
        disk.fail(["write"], apsw.FullError)
        with refused("IM_STORE_UNAVAILABLE"):
            await runtime.account_confirm(setup_id=setup_id)
        assert filed(rig) == {}
        await trio.sleep(1)
        await runtime.account_confirm(setup_id=setup_id)
        assert (await account(rig)).authorization.state == "ready"


async def test_deleting_compares_the_revision_and_keeps_only_history(rig, start):
    async with start() as runtime:
        record = await add(runtime)
        await add_route(rig)
        await rig.say("one")
        with refused("IM_CONFLICT"):
            await runtime.account_delete(account="shop", revision=9)
        assert (await account(rig)).listener.state == "running"
        for _ in range(2):
            await runtime.account_delete(account="shop", revision=record.revision, operation_id="d")
        await rig.say("two")
        assert ((await runtime.account_list()).items, (await runtime.route_list()).items) == (
            [],
            [],
        )
        assert [message.text for message in await rig.history()] == ["one", "re: one"]
        assert filed(rig) == {}
        with refused("IM_IDENTITY_MISMATCH"):
            await preview(runtime, "good-token-2")
        assert (await add(runtime)).revision > record.revision


async def test_lost_credentials_are_visible_and_can_be_replaced(rig, start):
    async with start() as runtime:
        await add(runtime)
        await add_route(rig)
    (rig.folder / "credentials.json").unlink()
    async with start() as runtime:
        shop = await account(rig)
        assert (shop.authorization.state, shop.listener.state) == ("required", "failed")
        assert await runtime.problems()
        with refused("IM_IDENTITY_MISMATCH"):
            await runtime.account_reauthorize(account="shop", secrets={"token": "good-token-2"})
        await runtime.account_reauthorize(account="shop", secrets={"token": "good-again-1"})
        await rig.say("one")
        assert await runtime.problems() == []
    assert (rig.received(), filed(rig)) == (["re: one"], {"shop": {"token": "good-again-1"}})


async def test_what_the_settings_declare_cannot_be_edited(rig):
    async with rig.run(workspaces={"desk": Workspace()}, declared_in="shop.toml") as runtime:
        with refused("IM_DECLARED", "shop.toml"):
            await runtime.account_delete(account="shop", revision=1)
        with refused("IM_DECLARED", "shop.toml"):
            await runtime.workspace_delete(name="desk", revision=1)


async def test_a_workspace_is_added_moved_and_deleted_by_revision(rig, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "AGENTS.md").write_text(f"The {name} rules.")
    async with rig.run(routes=[]) as runtime:
        await runtime.workspace_save(name="desk", folder=str(tmp_path / "old"))
        route = await add_route(rig, workspace="desk")
        await rig.say("one")
        with refused("IM_CONFLICT"):
            await runtime.workspace_save(name="desk", folder=str(tmp_path / "new"), revision=7)
        await runtime.workspace_save(name="desk", folder=str(tmp_path / "new"), revision=1)
    async with rig.run(routes=[]) as runtime:
        await rig.say("two")
        assert len((await rig.call("generation_list")).items) == 1
        with refused("IM_CONFLICT", route.id):
            await runtime.workspace_delete(name="desk", revision=2)
        await runtime.route_delete(id=route.id, revision=1, workspace="desk")
        await runtime.workspace_delete(name="desk", revision=2)
        assert [each.name for each in (await runtime.workspace_list()).items] == ["default"]
    assert ["The old rules." in r.system for r in rig.requests] == [True, False]
    assert "The new rules." in rig.requests[1].system


async def test_a_workspace_folder_is_absolute_readable_and_holds_no_data(rig, tmp_path):
    async with rig.run() as runtime:
        with refused("IM_INVALID", "absolute"):
            await runtime.workspace_save(name="desk", folder="notes")
        with refused("IM_INVALID", "data folder"):
            await runtime.workspace_save(name="desk", folder=str(tmp_path))
        with refused("IM_CONFIG_INVALID", "missing"):
            await runtime.workspace_save(name="desk", folder=str(tmp_path / "missing"))


async def test_an_admin_of_one_account_cannot_borrow_anothers_workspace(rig):
    local = Caller("sam", "admin", "shop")
    route = {"account": "shop", "kind": "direct", "target": "bob", "preset": "support"}
    async with rig.run(workspaces={"theirs": Workspace()}) as runtime:
        listed = await runtime.call("workspace_list", {}, caller=local)
        assert [each.name for each in listed.items] == ["default"]
        with refused("IM_FORBIDDEN"):
            await runtime.call("route_create", route | {"workspace": "theirs"}, caller=local)
        assert (await runtime.call("route_create", route, caller=local)).target == "bob"


async def test_credentials_outlast_a_start_without_their_database(rig, start):
    async with start() as runtime:
        await add(runtime)
    (rig.folder / "trilogue.sqlite").unlink()
    async with start():
        assert filed(rig) == {"shop": {"token": TOKEN}}


async def test_the_account_that_carries_notices_cannot_be_deleted(start):
    async with start() as runtime:
        await add(runtime)
    async with start(notify=[Notify(account="shop", conversation="boss")]) as runtime:
        with refused("IM_CONFLICT", "notify"):
            await runtime.account_delete(account="shop", revision=1)
