"""Endpoints are made, listed, declared and deleted, and their secrets stay secret."""

import math

import apsw
import pytest
import trio

from tests.pushing import BEARER, SECRET, expose, payload, push, stored
from tests.rig import Platform, settle
from tests.runtime.probes import account, add_route, refused
from tests.storage.disk import Disk
from trilogue import Account, Caller, Endpoint, TrilogueError
from trilogue.domain.errors import Code
from trilogue.transports.generic.dialect import GENERIC

DECLARED = {"hook": Endpoint(provider="generic", alias="desk", secret_env="HOOK_SECRET")}


def files_with(rig, secret):
    return [path.name for path in rig.folder.iterdir() if secret.encode() in path.read_bytes()]


async def status(rig, **options):
    return (await push(rig, "generic", **options))[0]


async def test_a_generated_secret_is_given_once_and_kept_only_with_the_credentials(rig, logs):
    async with rig.run() as runtime:
        secret = (created := await expose(rig, "generic", secret=None, operation_id="once")).secret
        again = await expose(rig, "generic", secret=None, operation_id="once")
        assert (len(secret), again.secret, again.has_secret) == (64, None, True)
        assert await status(rig, secret=secret) == 200
        listing = await runtime.inbound_endpoint_list()
        receipt = await runtime.receipt_get(operation_id="once")
        assert secret not in repr((created, listing, receipt, logs))
        assert files_with(rig, secret) == ["credentials.json"]
    async with rig.run():
        assert await status(rig, secret=secret) == 200


async def test_replacing_keeps_the_secret_unless_another_is_given(rig):
    async with rig.run() as runtime:
        first = await expose(rig, "generic")
        assert (first.secret, files_with(rig, SECRET)) == (None, ["credentials.json"])
        await trio.sleep(60)
        assert (await expose(rig, "generic", secret=None, mode="route")).secret is None
        assert await status(rig) == 200
        [listed] = (await runtime.inbound_endpoint_list()).items
        assert (listed.mode, listed.createdTs) == ("route", first.createdTs)
        assert listed.lastSeenTs == first.createdTs + 60_000
        await expose(rig, "generic", secret="another")
        assert (await status(rig), await status(rig, secret="another")) == (401, 200)
        assert files_with(rig, SECRET) == []


async def test_a_failed_replacement_leaves_the_old_secret(rig):
    disk = Disk()
    async with rig.run(world=disk.world):
        await expose(rig, "generic")
        disk.fail(["write"], apsw.FullError, times=math.inf)
        with refused(Code.STORE_UNAVAILABLE):
            await expose(rig, "generic", secret="a-second-secret")
        disk.mend()
        await trio.sleep(60)
        assert (await status(rig), files_with(rig, "a-second-secret")) == (200, [])


async def test_deleting_removes_the_secret_and_keeps_the_history(rig):
    async with rig.run() as runtime:
        await expose(rig, "generic")
        await push(rig, "generic")
        deleted = [(await runtime.inbound_endpoint_delete(slug="hook")).deleted for _ in range(2)]
        assert deleted == [True, False]
        assert (await status(rig), files_with(rig, SECRET)) == (404, [])
        assert await stored(rig) == ["Hello"]


async def test_an_accounts_endpoints_and_their_secrets_go_with_it(rig):
    async with rig.run() as runtime:
        await expose(rig, "generic")
        await runtime.account_delete(account="desk", revision=(await account(rig, "desk")).revision)
        assert (await status(rig), files_with(rig, SECRET)) == (404, [])
        await expose(rig, "generic")
        assert await status(rig) == 200


async def test_a_disabled_endpoint_takes_nothing(rig):
    async with rig.run():
        await expose(rig, "generic", enabled=False)
        assert await status(rig) == 404
        await expose(rig, "generic", secret=None)
        assert await status(rig) == 200


async def test_a_lost_secret_never_opens_the_endpoint(rig):
    async with rig.run():
        await expose(rig, "generic")
    (rig.folder / "credentials.json").unlink()
    async with rig.run():
        assert await status(rig, headers=BEARER) == 503
        secret = (await expose(rig, "generic", secret=None)).secret
        assert await status(rig, secret=secret) == 200


@pytest.mark.parametrize(
    "settings",
    [
        {"slug": "a/b"},
        {"slug": ".."},
        {"provider": "pigeon"},
        {"provider": "matrix"},
        {"provider": "slack", "alias": "shop"},
        {"mode": "shout"},
        {"secret": SECRET + "\n"},
    ],
)
async def test_a_bad_endpoint_is_refused_and_leaves_nothing(rig, settings):
    async with rig.run() as runtime:
        with pytest.raises(TrilogueError) as raised:
            await expose(rig, "generic", **settings)
        assert raised.value.code in (Code.INVALID, Code.UNSUPPORTED, Code.CONFIG_INVALID)
        assert SECRET not in str(raised.value)
        assert (await runtime.inbound_endpoint_list()).items == files_with(rig, SECRET) == []
        assert len((await runtime.account_list()).items) == 1


async def test_an_admin_of_one_account_sees_only_its_endpoints_and_changes_none(rig):
    caller = Caller("kim", "admin", "shop")
    async with rig.run() as runtime:
        await expose(rig, "generic")
        await expose(rig, "generic", slug="own", alias="shop")
        listing = await runtime.call("inbound_endpoint_list", {}, caller=caller)
        assert [each.slug for each in listing.items] == ["own"]
        takeover = {"slug": "hook", "provider": "generic", "alias": "shop"}
        for name, arguments in ("create", takeover), ("delete", {"slug": "hook"}):
            with refused(Code.FORBIDDEN):
                await runtime.call(f"inbound_endpoint_{name}", arguments, caller=caller)


async def test_a_declared_endpoint_belongs_to_the_settings(rig, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    async with rig.run(endpoints=DECLARED) as runtime:
        assert (await status(rig), files_with(rig, SECRET)) == (200, [])
        with refused(Code.DECLARED):
            await expose(rig, "generic")
        with refused(Code.DECLARED):
            await runtime.inbound_endpoint_delete(slug="hook")
        with refused(Code.DECLARED):
            await runtime.account_delete(account="desk", revision=1)
    async with rig.run():
        assert (await status(rig), await stored(rig)) == (404, ["Hello"])


async def test_a_declared_secret_replaces_the_one_that_the_endpoint_was_made_with(rig, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "from-the-environment")
    async with rig.run():
        await expose(rig, "generic")
    async with rig.run(endpoints=DECLARED):
        assert (await status(rig), await status(rig, secret="from-the-environment")) == (401, 200)


async def test_a_declared_secret_that_is_not_set_stops_the_start(rig):
    with refused(Code.CONFIG_INVALID, "HOOK_SECRET"):
        async with rig.run(endpoints=DECLARED):
            pass


@pytest.mark.parametrize("how", ["added", "declared"])
async def test_an_account_that_only_receives_can_send_once_it_has_credentials(rig, how):
    chat, spare = {"account": "desk", "conversation": "42"}, Platform("spare")
    spare.dialect, transports = GENERIC, [rig.platform, spare]
    async with rig.run(transports=transports) as runtime:
        await expose(rig, "spare", source="spare")
        await push(rig, "generic", payload("generic", "Hello", 101))
        failed = await runtime.manual_send(**chat, text="Too soon")
        assert (failed.state, spare.sent) == ("confirmed-failed", [])
        assert "only receives" in failed.reason
        if how == "added":
            preview = await runtime.account_preview(name="desk", platform="spare")
            await runtime.account_confirm(setup_id=preview.setup_id)
            await settle()
            assert (await runtime.manual_send(**chat, text="Now")).state == "sent"
    accounts = {"shop": Account("memory")} | ({"desk": Account("spare")} if how != "added" else {})
    async with rig.run(transports=transports, accounts=accounts):
        await add_route(rig, account="desk")
        await push(rig, "generic", payload("generic", "Again", 102))
        await settle()
        assert (await stored(rig), spare.texts("42")[-1]) == (["Hello", "Again"], "re: Again")
        assert not (await account(rig, "desk")).receive_only
