"""The Matrix transport against Synapse."""

import pytest

from tests.transports.support import Inbox, allow, connect, listening, until, wired
from trilogue.transports import (
    Identity,
    Outgoing,
    Plan,
    Refused,
    Sent,
    TransportError,
    Unauthorized,
)
from trilogue.transports.matrix import MatrixTransport

pytestmark = pytest.mark.real


@pytest.fixture
async def connection(synapse, shop):
    async with connect(MatrixTransport(), synapse, shop.token) as connection:
        yield connection


@pytest.fixture
async def room(ann, shop):
    room = await ann.create_room(shop, is_direct=True)
    await shop.join(room)
    return room


async def joined(user, room):
    async def has_joined():
        return room in await user.joined_rooms()

    await until(has_joined)


async def test_identity_and_its_revocation(connection, shop):
    assert await connection.identify() == Identity(shop.id, "Shop", shop.device)
    await shop.call("POST", "logout")
    with pytest.raises(Unauthorized):
        await connection.identify()


@pytest.mark.parametrize("has_run_before", [False, True])
async def test_all_since_an_invitation_is_answerable(connection, ann, shop, has_run_before):
    inbox = Inbox()
    if has_run_before:
        async with listening(connection, inbox):
            pass
    room = await ann.create_room(name="Neighbours")
    await ann.say(room, "Before")
    await ann.invite(room, shop)
    texts = [f"Line {n}" for n in range(70)]
    for text in texts:
        await ann.say(room, text)
    async with listening(connection, inbox):
        await inbox.heard(texts[-1])
    assert [message.text for message in inbox.messages if not message.passive] == texts
    assert (await inbox.heard("Before")).passive


async def test_a_room_that_hides_history_is_read_from_the_join(connection, ann, shop):
    hidden = {"type": "m.room.history_visibility", "content": {"history_visibility": "joined"}}
    room = await ann.create_room(shop, initial_state=[hidden])
    await ann.say(room, "Hidden")
    async with listening(connection) as inbox:
        await joined(shop, room)
        await ann.say(room, "Hello")
        assert not (await inbox.heard("Hello")).passive
    assert inbox.texts == ["Hello"]


async def test_an_invitation_waits_for_a_plan_that_wants_it(connection, ann, shop):
    inbox, direct_only = Inbox(), Plan(frozenset({("direct", "all")}))
    for _ in range(2):  # The second start leaves an answer with no invitation in the sync cache.
        async with listening(connection, inbox, direct_only):
            pass
    async with listening(connection, inbox, direct_only):
        group = await ann.create_room(shop, name="Neighbours")
        await ann.say(group, "Anyone?")
        await joined(shop, await ann.create_room(shop, is_direct=True))
    assert group not in await shop.joined_rooms()
    async with listening(connection, inbox):
        assert not (await inbox.heard("Anyone?")).passive


async def test_the_kind_of_a_room_survives_restarts_and_follows_its_members(
    connection, ann, shop, register
):
    async def kind_of(room):
        text = f"Probe {len(inbox.messages)}"
        await ann.say(room, text)
        return (await inbox.heard(text)).kind

    async with listening(connection) as inbox:
        direct = await ann.create_room(shop, is_direct=True, name="Ann and the shop")
        group = await ann.create_room(shop, name="Neighbours")
        assert [await kind_of(direct), await kind_of(group)] == ["direct", "group"]
    await shop.rename("New name")  # This replaces the last trace of the invitation.
    async with listening(connection, inbox):
        assert [await kind_of(direct), await kind_of(group)] == ["direct", "group"]
        bob = await register("Bob")
        await ann.invite(direct, bob)
        await bob.join(direct)
        assert await kind_of(direct) == "group"
    async with listening(connection, inbox):
        assert await kind_of(direct) == "group"
    assert await shop.call("GET", "user", shop.id, "account_data", "m.direct") == {ann.id: [direct]}


async def test_a_long_downtime_loses_nothing_and_keeps_order(connection, ann, room):
    await ann.say(room, "Before")
    async with listening(connection) as inbox:
        await inbox.heard("Before")
    texts = [f"Line {n}" for n in range(600)]
    for text in texts:
        await ann.say(room, text)
    async with listening(connection, inbox):
        last = await inbox.heard(texts[-1])
    assert inbox.texts == ["Before", *texts]
    assert not any(message.passive for message in inbox.messages)
    assert (last.kind, last.sender_name, last.title) == ("direct", "Ann", "Ann")
    assert last.size == 2


async def test_last_words_before_we_were_removed_are_kept(connection, ann, shop, room):
    async with listening(connection) as inbox:
        pass
    await ann.say(room, "Goodbye")
    await ann.call("POST", "rooms", room, "kick", user_id=shop.id)
    async with listening(connection, inbox):
        assert (await inbox.heard("Goodbye")).passive
    assert isinstance(await connection.send(Outgoing(room, "", "Wait", "key"), allow), Refused)


async def test_a_send_in_doubt_can_be_repeated_and_its_echo_names_it(synapse, ann, shop, room):
    reply = Outgoing(room, "", "@room Good day", "key-1")
    async with wired(synapse) as wire, connect(MatrixTransport(), wire.url, shop.token) as link:
        wire.lose_answer_to = b"/send/"
        with pytest.raises(TransportError):
            await link.send(reply, allow)
        outcome = await link.send(reply, allow)
        async with listening(link) as inbox:
            echo = await inbox.heard(reply.text)
    assert (outcome, echo.echo_key, echo.sender_id) == (Sent(echo.id), "key-1", shop.id)
    assert len(await ann.read(room, shop)) == 1


async def test_a_thread_is_answered_in_the_thread(connection, ann, room):
    async with listening(connection) as inbox:
        root = await ann.say(room, "Root")
        await ann.say(room, "Hi", **{"m.relates_to": {"rel_type": "m.thread", "event_id": root}})
        question = await inbox.heard("Hi")
        await connection.send(Outgoing(room, question.thread, "Hello", "key"), allow)
        answer = await inbox.heard("Hello")
    assert (question.thread, answer.thread, answer.quote) == (root, root, None)


@pytest.mark.parametrize("character", ["😀", '"', "\x01"])
async def test_long_text_is_cut_into_parts_that_are_accepted(
    connection, ann, shop, room, character
):
    text = character * 40_000
    assert isinstance(await connection.send(Outgoing(room, "", text, "whole"), allow), Refused)
    for number, part in enumerate(connection.split(text, False)):
        await connection.send(Outgoing(room, "", part, f"part-{number}"), allow)
    assert "".join(content["body"] for content in await ann.read(room, shop)) == text
