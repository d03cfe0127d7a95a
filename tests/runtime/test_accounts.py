"""An account's intent, authorization and listener are three facts, and its secret is in none."""

import stat

import attrs
import pytest
import trio

from tests.rig import Platform, direct
from tests.runtime.probes import account, add_route, refused, senders, set_account
from trilogue import Account
from trilogue.transports import Identity, Secret, TransportError, Unauthorized

TOKEN = "123456:not-a-real-token"
PROVIDER_TEXT = "rejected session cookie 9f8e7d"


class Checked(Platform):
    """Takes a token, and fails to identify while `trouble` is set."""

    @attrs.frozen
    class options:  # noqa: N801
        token: Secret
        base_url: str = ""

    trouble = None
    listens = 0

    async def identify(self):
        if self.trouble:
            raise self.trouble
        return self.identity

    async def listen(self, plan, inbox):
        self.listens += 1
        await super().listen(plan, inbox)


@pytest.fixture
def run(rig):
    rig.platform = Checked()

    def run(environ=None, options=None, **settings):
        options = {"token_env": "SHOP_TOKEN"} if options is None else options
        settings.setdefault("accounts", {"shop": Account("memory", **options)})
        world = {"environ": {"SHOP_TOKEN": TOKEN} if environ is None else environ}
        return rig.run(world=world, **settings)

    return run


async def facts(rig):
    shop = await account(rig)
    return shop.connection, shop.paused, shop.authorization.state, shop.listener.state


async def test_pausing_and_disconnecting_keep_authorization_and_routes(rig, run):
    async with run() as runtime:
        routes = await runtime.route_list()
        assert await facts(rig) == ("connected", False, "ready", "running")
        await set_account(rig, paused=True)
        assert await facts(rig) == ("connected", True, "ready", "stopped")
        await set_account(rig, connected=False)
        await set_account(rig, paused=False)
        assert await facts(rig) == ("disconnected", False, "ready", "stopped")
        await set_account(rig, connected=True)
        assert await facts(rig) == ("connected", False, "ready", "running")
        assert await runtime.route_list() == routes


@pytest.mark.parametrize(("switch", "off"), [("paused", True), ("connected", False)])
async def test_an_account_stays_off_across_a_restart_and_then_catches_up(rig, run, switch, off):
    async with run():
        await set_account(rig, **{switch: off})
    async with run():
        await rig.say("hi")
        assert ((await account(rig)).listener.state, await rig.history()) == ("stopped", [])
        await set_account(rig, **{switch: not off})
        assert rig.received() == ["re: hi"]


async def test_an_account_edit_from_a_stale_revision_is_a_conflict(rig, run):
    async with run():
        seen = (await account(rig)).revision
        await set_account(rig, paused=True, revision=seen)
        with refused("IM_CONFLICT"):
            await set_account(rig, paused=False, revision=seen)
        await set_account(rig, paused=True)
        shop = await account(rig)
    assert (shop.paused, shop.revision) == (True, seen + 1)


async def test_an_unchecked_account_does_nothing_until_its_identity_is_proved(rig, run):
    rig.platform.trouble = TransportError("The platform is unreachable")
    async with run() as runtime:
        await rig.say("hi")
        shop = await account(rig)
        assert (shop.authorization.state, shop.identity) == ("unchecked", None)
        assert shop.listener.reason == "The platform is unreachable"
        with refused("IM_ACCOUNT_UNAVAILABLE", "refresh"):
            await add_route(rig, target="bob")
        with refused("IM_ACCOUNT_UNAVAILABLE"):
            await rig.call("manual_send", text="hello")
        with refused("IM_ACCOUNT_UNAVAILABLE", "unreachable"):
            await runtime.account_refresh(account="shop")
        assert (rig.platform.listens, rig.platform.calls) == (0, [])

        rig.platform.trouble = None
        await trio.sleep(60)
        assert (await account(rig)).identity == rig.platform.identity
        assert rig.received() == ["re: hi"]


async def test_a_refresh_that_proves_an_unchecked_account_starts_it_at_once(rig, run):
    rig.platform.trouble = TransportError("The platform is busy", retry_after=3600)
    async with run() as runtime:
        await rig.say("hi")
        rig.platform.trouble = None
        await runtime.account_refresh(account="shop")
        assert await facts(rig) == ("connected", False, "ready", "running")
        assert rig.received() == ["re: hi"]


async def test_rejected_credentials_never_listen_until_a_refresh_finds_them_good(rig, run):
    rig.platform.trouble = Unauthorized("The token was revoked")
    async with run() as runtime:
        rig.platform.trouble = None
        await trio.sleep(3600)
        assert await facts(rig) == ("connected", False, "required", "failed")
        assert rig.platform.listens == 0
        await runtime.account_refresh(account="shop")
        assert await facts(rig) == ("connected", False, "ready", "running")


async def test_a_refresh_reports_revoked_credentials_and_changes_no_revision(rig, run):
    async with run() as runtime:
        before = await account(rig)
        rig.platform.trouble = Unauthorized("The token was revoked")
        after = await runtime.account_refresh(account="shop")
        assert (await account(rig)).listener.state == "failed"
    assert attrs.astuple(after.authorization) == ("required", "The token was revoked")
    assert (after.identity, after.revision) == (before.identity, before.revision)


async def test_credentials_of_another_identity_never_take_over_an_account(rig, run):
    async with run():
        identity = (await account(rig)).identity
    rig.platform.identity = Identity("someone-else")
    async with run() as runtime:
        await rig.say("hi")
        shop = await runtime.account_refresh(account="shop")
        assert await rig.history() == []
    assert (shop.identity, shop.authorization.state) == (identity, "failed")
    assert "IM_IDENTITY_MISMATCH" in shop.authorization.reason


async def test_one_identity_cannot_be_two_accounts(rig, run):
    twin = Account("memory", token_env="SHOP_TOKEN")
    async with run():
        pass
    async with run(
        accounts={"copy": twin, "shop": twin}, routes=[direct(), direct(account="copy")]
    ):
        await rig.say("hi")
        assert "IM_ACCOUNT_EXISTS" in (await account(rig, "copy")).authorization.reason
    assert rig.received() == ["re: hi"]


async def test_only_changed_options_raise_a_declared_accounts_revision(rig, run):
    moved = {"token_env": "SHOP_TOKEN", "base_url": "http://127.0.0.1:1"}
    revisions = []
    for settings in ({}, {}, {"environ": {"SHOP_TOKEN": "a-rotated-token"}}, {"options": moved}):
        async with run(**settings):
            revisions.append((await account(rig)).revision)
    assert revisions == [1, 1, 1, 2]


async def test_an_account_left_out_of_the_settings_loses_its_routes_and_keeps_history(rig, run):
    async with run():
        await add_route(rig, target="bob")
        await rig.say("hi")
    async with run(accounts={}, routes=[]) as runtime:
        assert (await runtime.account_list()).items == (await runtime.route_list()).items == []
        assert await senders(rig) == [("external", "hi"), ("ai", "re: hi")]
        with refused("IM_ACCOUNT_NOT_FOUND"):
            await rig.call("manual_send", text="hello")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"environ": {}}, "SHOP_TOKEN is not set"),
        ({"options": {}}, "needs token_env"),
        ({"options": {"token": TOKEN}}, "environment variable"),
        ({"options": {"token_env": TOKEN}}, "not its value"),
        ({"options": {"token_env": "SHOP_TOKEN", "baseurl": ""}}, "Did you mean 'base_url'"),
        ({"accounts": {"shop": Account("telegramm")}}, "Did you mean 'telegram'"),
    ],
)
async def test_a_bad_account_is_named_with_its_cause_and_without_its_secret(run, settings, cause):
    with refused("IM_CONFIG_INVALID", f"account 'shop': .*{cause}") as raised:
        async with run(**settings):
            pass
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    "error",
    [RuntimeError(f"{PROVIDER_TEXT} {TOKEN}"), TransportError(f"Cannot reach /bot{TOKEN}")],
    ids=["foreign", "own"],
)
async def test_no_secret_or_provider_text_is_shown_logged_or_stored(rig, run, logs, error):
    async def fail(*_):
        raise error

    async def fail_once_authorized(message, authorize):
        await authorize()
        raise error

    async with run() as runtime:
        rig.platform.faults = [error, fail_once_authorized]
        await rig.say("hi")
        await trio.sleep(5)
        rig.platform.listen, rig.platform.trouble = fail, error
        await add_route(rig, target="bob")
        with refused("IM_ACCOUNT_UNAVAILABLE") as raised:
            await runtime.account_refresh(account="shop")
        shop, outbox = await account(rig), await rig.outbox()
        shown = [shop, outbox, raised.value, await rig.customer(), await rig.log(), runtime.tree()]
    assert (shop.listener.state, outbox[0][1]) == ("reconnecting", "result-unknown")
    everything = repr([shown, logs, rig.requests, [f.read_bytes() for f in rig.folder.iterdir()]])
    assert TOKEN not in everything
    assert PROVIDER_TEXT not in everything


async def test_only_its_owner_can_enter_the_data_folder(run):
    async with run() as runtime:
        assert stat.S_IMODE(runtime.data_dir.stat().st_mode) == 0o700
