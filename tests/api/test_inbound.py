"""`/inbound/<slug>`: what is taken, what is refused, and that a 200 means stored."""

import math

import apsw
import httpx
import pytest
import trio

from tests.pushing import (
    BEARER,
    DIALECTS,
    SECRET,
    encoded,
    expose,
    payload,
    push,
    request,
    signed,
    stored,
    whatsapp_batch,
)
from tests.rig import Platform, settle
from tests.runtime.conftest import logs, rig  # noqa: F401
from tests.runtime.probes import add_route, silent
from tests.storage.disk import Disk, query, write_lock
from trilogue import Account
from trilogue.actors.inbound import pushes
from trilogue.api.inbound import MAX_PUSH
from trilogue.transports import Identity
from trilogue.transports.whatsapp.dialect import WhatsAppDialect

# ruff: noqa: F811

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)

SPAWNED, SKIPPED, DUPLICATE = ((200, {"action": a}) for a in ("spawned", "skipped", "duplicate"))
TO_SHOP = {"source": "memory", "contact_ref": "ann", "message_id": "m1", "text": "Hello"}
"""In the native dialect, from the rig's usual customer."""


@each_dialect
async def test_a_message_reaches_the_agent_once_even_across_a_restart(rig, dialect):
    async with rig.run(silent):
        await expose(rig, dialect)
        await add_route(rig, account="desk")
        body = payload(dialect)
        assert await push(rig, dialect, body) == SPAWNED
        assert await push(rig, dialect, body) == DUPLICATE
        await settle()
    async with rig.run(silent):
        assert await push(rig, dialect, body) == DUPLICATE
        await trio.sleep(60)
        assert await stored(rig) == ["Hello"]
    [asked] = rig.requests
    assert asked.messages[-1].text.endswith("] Hello")


@each_dialect
async def test_only_the_right_signature_passes_and_a_token_is_no_substitute(rig, dialect):
    async with rig.run():
        await expose(rig, dialect)
        body = payload(dialect)
        right = signed(dialect, body)
        wrong = [{}, BEARER, signed(dialect, body, "another"), dict.fromkeys(right, b"\xff\xfe")]
        if dialect != "telegram":
            wrong.append(signed(dialect, encoded(body) + b" "))
        for headers in wrong:
            status, answer = await push(rig, dialect, body, headers=headers)
            assert (status, answer["error"]) == (401, "bad_signature")
        assert await stored(rig) == []
        assert await push(rig, dialect, body, headers=right) == SKIPPED


@pytest.mark.parametrize(("skew", "status"), [(-301, 401), (-299, 200), (299, 200), (302, 401)])
async def test_slacks_replay_window_holds_in_both_directions(rig, skew, status):
    async with rig.run():
        await expose(rig, "slack")
        assert (await push(rig, "slack", skew=skew))[0] == status
        assert len(await stored(rig)) == (status == 200)


@each_dialect
async def test_a_body_that_cannot_be_read_is_refused_and_stores_nothing(rig, dialect):
    deep = b'{"text": ' + b"[" * 500_000 + b"]" * 500_000 + b"}"
    async with rig.run():
        await expose(rig, dialect)
        for body in b"", b'{"text": ', b"[]", b"null", b"\xff\x00\x80", b"9" * 10**6, deep:
            assert await push(rig, dialect, body) == (400, {"error": "invalid_json"})
        assert (await push(rig, dialect, payload(dialect, "x" * MAX_PUSH)))[0] == 413
        assert query(rig, "SELECT count(*) FROM messages") == 0


async def test_a_body_is_not_read_past_the_limit_or_waited_for_without_end(rig):
    class Endless(httpx.AsyncByteStream):
        def __init__(self, chunk, pause):
            self.chunk, self.pause, self.given = chunk, pause, 0

        def __aiter__(self):
            return self

        async def __anext__(self):
            await trio.sleep(self.pause)
            self.given += len(self.chunk)
            return self.chunk

    async with rig.run():
        await expose(rig, "generic")
        flood, trickle = Endless(b" " * 2**20, 0), Endless(b" ", 1)
        assert (await request(rig, "POST", "/inbound/hook", flood)).status_code == 413
        with trio.fail_after(120):
            assert (await request(rig, "POST", "/inbound/hook", trickle)).status_code == 400
        assert flood.given == MAX_PUSH + 2**20


@each_dialect
async def test_nothing_usable_is_ignored(rig, dialect):
    is_flat = dialect in ("agentpush", "generic", "native")
    async with rig.run():
        await expose(rig, dialect)
        answer = await push(rig, dialect, payload(dialect, "") if is_flat else {"other": 1})
        assert answer == (200, {"action": "ignored", "reason": "no_text"})
        assert await stored(rig) == []


async def test_a_bots_message_wakes_no_agent(rig):
    async with rig.run():
        await expose(rig, "telegram")
        await add_route(rig, account="desk")
        body = payload("telegram")
        body["message"]["from"]["is_bot"] = True
        assert (await push(rig, "telegram", body))[1]["action"] == "ignored"
        await trio.sleep(60)
    assert rig.requests == []


@pytest.mark.parametrize("dialect", ["slack", "agentpush"])
async def test_a_signed_challenge_is_echoed(rig, dialect):
    body = {"type": "url_verification", "challenge": '<a "b">'}
    async with rig.run():
        await expose(rig, dialect)
        assert await push(rig, dialect, body) == (200, {"challenge": '<a "b">'})
        assert (await push(rig, dialect, body, secret="another"))[0] == 401
        assert await stored(rig) == []


async def test_whatsapps_handshake_is_echoed_as_plain_text(rig):
    async def shake(token):
        asked = {"hub.mode": "subscribe", "hub.challenge": "<b>", "hub.verify_token": token}
        return await request(rig, "GET", "/inbound/hook", params=asked)

    async with rig.run():
        await expose(rig, "whatsapp")
        assert (await shake("another")).status_code == 401
        response = await shake(SECRET)
    assert (response.status_code, response.text) == (200, "<b>")
    assert response.headers["content-type"].startswith("text/plain")


async def test_every_message_of_a_large_batch_is_stored_in_order(rig):
    texts = [str(number) for number in range(450)]
    async with rig.run():
        await expose(rig, "whatsapp")
        assert await push(rig, "whatsapp", whatsapp_batch({"100": texts}, 1000)) == SKIPPED
        assert await stored(rig) == texts


async def test_without_a_secret_it_takes_the_token_of_an_admin_of_that_account(rig):
    async def status_with(**token):
        made = await rig.runtime.token_create(name="-".join(token.values()), **token)
        return (await push(rig, "native", headers={"authorization": f"Bearer {made.token}"}))[0]

    async with rig.run():
        await expose(rig, "native", secret=None)
        assert (await push(rig, "native"))[0] == 401
        assert await status_with(role="staff") == 403
        assert await status_with(role="admin", account="shop") == 403
        assert await stored(rig) == []
        assert await status_with(role="admin", account="desk") == 200
        assert await push(rig, "native", headers=BEARER) == DUPLICATE


@pytest.mark.parametrize("has_route", [True, False])
@pytest.mark.parametrize("given_by", ["endpoint", "request"])
@pytest.mark.parametrize("mode", ["spawn", "route", "route-or-spawn"])
async def test_the_modes_for_a_contact_with_no_binding(rig, mode, given_by, has_route):
    is_answered = has_route and mode != "route"
    own = mode if given_by == "endpoint" else "spawn" if mode == "route" else "route"
    path = "/inbound/hook" + f"?mode={mode}" * (given_by == "request")
    async with rig.run(routes=None if has_route else []):
        await expose(rig, "native", alias="shop", mode=own)
        assert await push(rig, "native", TO_SHOP, path=path) == (
            SPAWNED if is_answered else SKIPPED
        )
        await trio.sleep(60)
        assert await stored(rig, "shop") == ["Hello"]
    assert rig.received() == ["re: Hello"] * is_answered


async def test_a_bad_mode_or_a_missing_field_is_named(rig):
    async with rig.run():
        await expose(rig, "native")
        answer = await push(rig, "native", path="/inbound/hook?mode=shout")
        assert answer == (400, {"error": "invalid_mode"})
        answer = await push(rig, "native", {"source": "sms", "text": "Hello"})
        assert answer == (400, {"error": "missing_contact_ref"})


async def test_a_forced_source_beats_the_payloads(rig):
    async with rig.run():
        await expose(rig, "generic", source="mail")
        await push(rig, "generic")
        [customer] = (await rig.runtime.customer_list(account="desk")).items
        assert customer.conversation == "mail:42"


async def test_a_push_to_a_paused_chat_is_kept_and_flagged(rig):
    async with rig.run():
        await expose(rig, "native", alias="shop")
        await rig.call("handling_set", paused=True)
        assert await push(rig, "native", TO_SHOP) == SKIPPED
        await trio.sleep(60)
        assert (await rig.flags(), rig.received()) == (["waiting"], [])


@pytest.mark.parametrize("fault", [("write", apsw.FullError, math.inf), ("sync", apsw.IOError, 1)])
async def test_a_failed_write_asks_for_a_retry_which_is_answered_once(rig, fault):
    disk = Disk()
    async with rig.run(world=disk.world):
        await expose(rig, "native", alias="shop")
        disk.fail([fault[0]], fault[1], times=fault[2])
        with trio.fail_after(5):
            assert await push(rig, "native", TO_SHOP) == (503, {"error": "unavailable"})
        disk.mend()
        await trio.sleep(60)
        assert await push(rig, "native", TO_SHOP) in (SPAWNED, DUPLICATE)
        await trio.sleep(60)
    assert rig.received() == ["re: Hello"]


async def test_the_answer_comes_after_the_sync(rig):
    disk = Disk()
    async with rig.run(world=disk.world):
        await expose(rig, "generic")
        await push(rig, "generic")
        assert (query(rig, "SELECT count(*) FROM messages"), disk.unsynced) == (1, False)


async def test_overload_is_refused_at_once_and_what_was_taken_is_stored(rig, monkeypatch):
    monkeypatch.setattr(pushes, "MOST_AT_ONCE", 3)
    statuses = []

    async def one(number):
        statuses.append((await push(rig, "generic", payload("generic", number=number)))[0])

    async with rig.run():
        await expose(rig, "generic")
        async with trio.open_nursery() as nursery:
            with write_lock(rig):
                for number in range(5):
                    nursery.start_soon(one, number)
                await trio.sleep(1)
                assert statuses == [429, 429]
        await one(5)
        assert (statuses[2:], len(await stored(rig))) == ([200] * 4, 4)


async def test_a_push_does_not_queue_behind_the_flood_of_another_conversation(rig):
    answered = []

    async def one(contact, number):
        await push(rig, "generic", payload("generic", number=number) | {"from": contact})
        answered.append(contact)

    async with rig.run():
        await expose(rig, "generic")
        async with trio.open_nursery() as nursery:
            with write_lock(rig):
                for number, contact in enumerate(["flooder"] * 50 + ["ann"], 1):
                    nursery.start_soon(one, contact, number)
                    await settle()
        assert len(answered) == 51
        assert answered.index("ann") < 5


class Number(Platform):
    """A platform in WhatsApp's dialect, on which each account is a number of its own."""

    dialect = WhatsAppDialect()

    def __init__(self, *numbers):
        super().__init__()
        self._numbers = list(numbers)

    async def identify(self):
        return Identity(self._numbers.pop(0))


@pytest.mark.parametrize("shares_the_secret", [True, False])
async def test_one_webhook_serves_each_number_whose_secret_signs_it(rig, shares_the_secret):
    accounts = {"shop": Account("memory"), "desk": Account("memory")}
    async with rig.run(accounts=accounts, routes=[], transports=[Number("100", "200")]) as runtime:
        numbers = {each.name: each.identity.id for each in (await runtime.account_list()).items}
        await expose(rig, "memory", alias="shop")
        await expose(rig, "memory", slug="other", secret=SECRET if shares_the_secret else "another")
        batch = {numbers["shop"]: ["one"], numbers["desk"]: ["two"], "300": ["three"]}
        assert await push(rig, "whatsapp", whatsapp_batch(batch)) == SKIPPED
        assert await stored(rig, "shop") == ["one"]
        assert await stored(rig, "desk") == ["two"] * shares_the_secret
        answer = await push(rig, "whatsapp", whatsapp_batch({"300": ["four"]}))
        assert answer == (200, {"action": "ignored", "reason": "unknown_recipient"})


@pytest.mark.parametrize("slug", ["nobody", "shop", "%00", "%ED%A0%80", "x" * 5000])
async def test_an_unknown_slug_is_not_found(rig, slug):
    async with rig.run():
        answer = await push(rig, "native", path=f"/inbound/{slug}", headers=BEARER)
    assert answer == (404, {"error": "unknown_inbound_endpoint"})
