"""When a listener runs, how it recovers, that there is never a second, and where it comes from."""

import itertools

import pytest
import trio

from tests.rig import Platform, Puppet, direct, group, now, settle
from tests.runtime.probes import account, add_route, edit_route, refused, senders, set_account
from trilogue import Account
from trilogue.testing import send
from trilogue.transports import Page, Retry, TransportError, Unauthorized


class Socket(Platform):
    """`troubles` holds what the next connections do first: an exception or an async function."""

    def __init__(self):
        super().__init__()
        self.troubles = []
        self.plans, self.opened_at = [], []
        self.open = self.most_open = self.closing_takes = 0
        self.last_words = None

    async def listen(self, plan, inbox):
        self.plans.append(plan)
        self.opened_at.append(now())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            if self.troubles:
                trouble = self.troubles.pop(0)
                if isinstance(trouble, Exception):
                    raise trouble
                return await trouble(inbox)
            await super().listen(plan, inbox)
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(self.closing_takes)
            self.open -= 1
            if self.last_words:
                raise self.last_words


@pytest.fixture
def socket(rig):
    rig.platform = Socket()
    return rig.platform


async def status(rig):
    listener = (await account(rig)).listener
    return listener.state, listener.reason


async def drop(inbox):
    await inbox.store(Page())
    raise TransportError("The socket dropped")


async def go_half_open(inbox):
    await inbox.store(Page())
    await trio.sleep(40)
    raise TransportError("The socket went silent")


async def test_a_listener_is_starting_until_its_first_poll_works(rig, socket):
    async def connect_slowly(inbox):
        await trio.sleep(10)
        await inbox.store(Page())
        await trio.sleep_forever()

    socket.troubles = [connect_slowly]
    async with rig.run():
        assert await status(rig) == ("starting", None)
        assert (await account(rig)).listener.last_poll_at is None
        await trio.sleep(10)
        assert await status(rig) == ("running", None)


async def test_a_stopped_listener_says_why(rig, socket):
    async with rig.run():
        await edit_route(rig, enabled=False)
        assert (await status(rig), socket.open) == (("stopped", "no-enabled-route"), 0)
        await edit_route(rig, enabled=True)
        await set_account(rig, paused=True)
        assert (await status(rig), socket.open) == (("stopped", "account-paused"), 0)
        await set_account(rig, paused=False, connected=False)
        assert (await status(rig), socket.open) == (("stopped", "manual"), 0)


async def test_a_listener_is_restarted_exactly_when_its_plan_changes(rig, socket):
    async with rig.run(routes=[]) as runtime:
        await add_route(rig)
        await edit_route(rig, debounce=1)
        await add_route(rig, target="bob", enabled=False)
        await add_route(rig, kind="group", target="team", mention=True)
        with runtime.observe("shop"):
            await settle()
            plans = [(plan.routes, plan.needs_mentions, plan.observed) for plan in socket.plans]
    both = {("direct", "all"), ("group", "team")}
    assert plans == [({("direct", "all")}, False, False), (both, True, False), (both, True, True)]


async def test_a_new_listener_waits_for_the_old_one_to_end(rig, socket):
    async with rig.run():
        socket.closing_takes = 2
        await add_route(rig, target="bob")
        assert len(socket.plans) == 1
        await trio.sleep(3)
        assert (len(socket.plans), socket.most_open) == (2, 1)
        assert await status(rig) == ("running", None)


@pytest.mark.parametrize("error", [Unauthorized("Revoked"), RuntimeError("Closed")], ids=repr)
async def test_a_stopped_listeners_late_failure_is_ignored(rig, socket, error):
    async with rig.run():
        socket.last_words = error
        await set_account(rig, paused=True)
        await trio.sleep(60)
        socket.last_words = None
        assert await status(rig) == ("stopped", "account-paused")
        assert (await account(rig)).authorization.state == "ready"
        assert len(socket.plans) == 1


async def test_passing_faults_are_shown_and_retried_with_a_capped_backoff(rig, socket):
    socket.troubles = [TransportError("Another process is polling")] * 25
    async with rig.run():
        await rig.say("hi")
        assert await status(rig) == ("reconnecting", "Another process is polling")
        await trio.sleep(3600)
        assert await status(rig) == ("running", None)
    waits = [b - a for a, b in itertools.pairwise(socket.opened_at)]
    assert 0 < waits[0] < 2
    assert all(10 < wait <= 60 for wait in waits[-10:])
    assert rig.received() == ["re: hi"]


async def test_a_platforms_own_delay_is_waited_out(rig, socket):
    socket.troubles = [TransportError("Too many requests", retry_after=500)]
    async with rig.run():
        await trio.sleep(600)
    first, second = socket.opened_at
    assert second - first >= 500


async def test_a_stream_that_simply_ends_is_opened_again(rig, socket):
    socket.troubles = [lambda inbox: inbox.store(Page())]
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(5)
        assert rig.received() == ["re: hi"]


async def test_revoked_credentials_fail_the_listener_with_no_retry(rig, socket):
    socket.troubles = [Unauthorized("The token was revoked")]
    async with rig.run() as runtime:
        await trio.sleep(3600)
        await add_route(rig, target="bob")
        assert await status(rig) == ("failed", "The token was revoked")
        assert len(socket.plans) == 1
        await runtime.account_refresh(account="shop")
        assert await status(rig) == ("running", None)


async def test_a_drop_a_half_open_socket_and_five_toggles_leave_one_listener(rig, socket):
    socket.troubles = [drop, go_half_open]
    async with rig.run():
        await trio.sleep(60)
        socket.closing_takes = 0.3
        socket.say("ann", "hi", id="once")
        await settle()
        for _ in range(5):
            await set_account(rig, connected=False)
            await set_account(rig, connected=True)
            await rig.say("hi", id="once")
            await trio.sleep(0.2)
        await trio.sleep(60)
        assert (await status(rig), socket.open, socket.most_open) == (("running", None), 1, 1)
    assert (rig.received(), socket.open) == (["re: hi"], 0)


async def test_health_is_the_last_poll_and_the_age_of_the_oldest_waiting_message(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("one")
        await trio.sleep(10)
        await rig.say("two")
        polled_at = now()
        await trio.sleep(25)
        shop = await account(rig)
        assert (shop.listener.last_poll_at, shop.oldest_waiting_age) == (polled_at, 25)
        await model.answer(send("first"))
        await model.answer(send("second"))
        assert (await account(rig)).oldest_waiting_age is None


async def test_a_lease_keeps_history_flowing_without_admission_until_its_block_ends(rig, socket):
    async with rig.run(routes=[]) as runtime:
        with runtime.observe("shop"):
            with pytest.raises(KeyError), runtime.observe("shop"):
                raise KeyError
            await rig.say("seen")
        assert await status(rig) == ("stopped", "no-enabled-route")
        assert await senders(rig) == [("external", "seen")]
        await add_route(rig)
    assert rig.requests == []


async def test_an_observed_account_listens_for_good_unless_it_is_paused(rig):
    accounts = {"shop": Account("memory", observe=True)}
    async with rig.run(accounts=accounts, routes=[], presets={}) as runtime:
        await rig.say("seen")
        assert await senders(rig) == [("external", "seen")]
        await set_account(rig, paused=True)
        with runtime.observe("shop"):
            assert await status(rig) == ("stopped", "account-paused")
        with refused("IM_ACCOUNT_NOT_FOUND"), runtime.observe("cafe"):
            pass


async def test_a_platform_has_one_transport(rig):
    async with rig.run() as runtime:
        with refused("IM_CONFLICT", "'memory'"):
            await runtime.add_transport(Platform())
        await rig.say("hi")
    assert rig.received() == ["re: hi"]


async def test_removing_a_transport_stops_its_accounts_and_another_carries_on(rig, socket):
    socket.faults = [Retry("Too many requests", delay=10)]
    async with rig.run(routes=[direct(), group(interval=10)]) as runtime:
        await rig.say("queued")
        await rig.say("waiting", "team", kind="group")
        await runtime.remove_transport("memory")
        assert (socket.open, await status(rig)) == (0, ("stopped", "no-transport"))
        with refused("IM_ACCOUNT_UNAVAILABLE"):
            await rig.call("manual_send", text="hello")
        await trio.sleep(60)

        successor = Platform()
        await runtime.add_transport(successor)
        assert await status(rig) == ("running", None)
    assert socket.sent == []
    assert sorted(each.text for each in successor.sent) == ["re: queued", "re: waiting"]


async def test_a_transport_that_fails_to_close_leaks_nothing_and_stops_nothing(rig, logs):
    provider_text = "session cookie 9f8e7d"

    async def fail():
        raise RuntimeError(provider_text)

    rig.platform.aclose = fail
    async with rig.run() as runtime:
        await runtime.remove_transport("memory")
        await runtime.add_transport(Platform())
        assert await status(rig) == ("running", None)
    assert provider_text not in repr(logs)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package on the path that offers a transport for the platform "pigeon"."""

    def install(target):
        info = tmp_path / "site" / "pigeon-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pigeon\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[trilogue.transports]\npigeon = {target}\n")
        monkeypatch.syspath_prepend(info.parent)

    return install


async def test_a_transport_is_found_by_its_entry_point(rig, install):
    install("trilogue.testing:MemoryTransport")
    async with rig.run(accounts={"shop": Account("pigeon")}, transports=[]):
        assert await status(rig) == ("running", None)
        assert (await rig.call("manual_send", text="coo")).state == "sent"


async def test_an_entry_point_that_cannot_load_is_one_clear_error(rig, install):
    install("no_such_module:Transport")
    with refused("IM_CONFIG_INVALID", "pigeon"):
        async with rig.run(accounts={"shop": Account("pigeon")}, transports=[]):
            pass
