"""The Matrix transport against Synapse."""

import pytest
import trio

from tests.transports.support import Inbox, allow, connect, listening, until, wired
from trilogue.transports import (
    Conversation,
    File,
    Identity,
    Outgoing,
    Plan,
    Quote,
    Refused,
    Sent,
    TooLarge,
    TransportError,
    Unauthorized,
)
from trilogue.transports.matrix import MatrixTransport, listener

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
    assert (question.thread, answer.thread, answer.quote) == (root, root, Quote(root))


@pytest.mark.parametrize("character", ["😀", '"', "\x01"])
async def test_long_text_is_cut_into_parts_that_are_accepted(
    connection, ann, shop, room, character
):
    text = character * 40_000
    assert isinstance(await connection.send(Outgoing(room, "", text, "whole"), allow), Refused)
    for number, part in enumerate(connection.split(text, False)):
        await connection.send(Outgoing(room, "", part, f"part-{number}"), allow)
    assert "".join(content["body"] for content in await ann.read(room, shop)) == text


async def test_a_reply_quotes_and_is_quoted(connection, ann, room):
    async with listening(connection) as inbox:
        question = await ann.say(room, "Tea?")
        sent = await connection.send(Outgoing(room, "", "Yes", "key", reply_to=question), allow)
        await ann.say(
            room, "Good", **{"m.relates_to": {"m.in_reply_to": {"event_id": sent.message_id}}}
        )
        assert (await inbox.heard("Good")).quote == Quote(sent.message_id)
    assert (await inbox.heard("Yes")).quote == Quote(question)


async def test_edits_reactions_and_deletions_are_not_messages(connection, ann, room):
    async with listening(connection) as inbox:
        first = await ann.say(room, "Helo")
        await inbox.heard("Helo")
        edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": first}}
        await ann.say(room, "* Hello", **edit, **{"m.new_content": {"body": "Hello"}})
        reaction = {"rel_type": "m.annotation", "event_id": first, "key": "+"}
        await ann.send(room, "m.reaction", {"m.relates_to": reaction})
        await ann.call("PUT", "rooms", room, "redact", first, "1")
        await ann.say(room, "Done")
        await inbox.heard("Done")
    assert [message.text for message in inbox.messages if not message.passive] == ["Helo", "Done"]


async def test_a_photo_goes_into_a_thread_and_can_be_fetched(connection, ann, room):
    data = bytes(range(256)) * 40
    about = {"name": "菜单 1.png", "mime": "image/png", "size": len(data), "caption": "Our menu"}
    photo = File(type="photo", digest="", data=data, **about)
    async with listening(connection) as inbox:
        root = await ann.say(room, "Root")
        await connection.send(Outgoing(room, root, "", "key", files=(photo,)), allow)
        echo = await inbox.heard("Our menu")
    assert (echo.format, echo.thread) == ("image", root)
    assert (echo.media.name, echo.media.mime, echo.media.size) == (photo.name, photo.mime, 10_240)
    assert await connection.fetch(echo.media, len(data)) == data
    with pytest.raises(TooLarge):
        await connection.fetch(echo.media, len(data) - 1)


async def test_typing_shows_until_the_reply_has_left(connection, ann, shop, room):
    async def typists(since):
        """An identical sync would come from the cache."""
        sync = await ann.call("GET", "sync", params={"since": since, "timeout": 3000})
        [event] = sync["rooms"]["join"][room]["ephemeral"]["events"]
        return event["content"]["user_ids"], sync["next_batch"]

    await connection.identify()
    since = (await ann.call("GET", "sync"))["next_batch"]
    await connection.show_typing(room, "", "")
    during, since = await typists(since)
    await connection.send(Outgoing(room, "", "Hello", "key"), allow)
    assert (during, (await typists(since))[0]) == ([shop.id], [])


async def test_long_markdown_fits_and_notifies_nobody(connection, ann, shop, room):
    line = f"**<&>** @room [Ann](https://matrix.to/#/{ann.id})\n"
    for number, part in enumerate(connection.split(line * 1000, True)):
        await connection.send(Outgoing(room, "", part, f"part-{number}", markdown=True), allow)
    html = "".join(content["formatted_body"] for content in await ann.read(room, shop))
    assert html.count("<strong>&lt;&amp;&gt;</strong>") == 1000

    await shop.say(room, "This one does", mention=ann)
    counts = (await ann.call("GET", "sync"))["rooms"]["join"][room]["unread_notifications"]
    assert counts["highlight_count"] == 1


async def test_rooms_are_listed_with_their_kinds_and_titles(connection, ann, shop, room):
    group = await ann.create_room(shop, name="Neighbours")
    await shop.join(group)
    await connection.identify()
    named = Conversation(conversation=group, kind="group", title="Neighbours")
    listing = await connection.conversations(None)
    assert set(listing.items) == {
        named,
        Conversation(conversation=room, kind="direct", title="Ann"),
    }
    assert (await connection.conversations(min(room, group))).items == listing.items[1:]
    assert await connection.conversation(group) == named
    assert await connection.conversation(await ann.create_room()) is None


async def test_a_room_whose_backfill_fails_catches_up_beside_the_others(
    synapse, ann, shop, room, monkeypatch
):
    async def keep_failing():
        while True:
            wire.lose_answer_to = b"/messages?"
            await trio.sleep(0.001)

    monkeypatch.setattr(listener, "FIRST_DELAY", 0.2)
    other = await ann.create_room(shop)
    await shop.join(other)
    texts = [f"Line {n}" for n in range(60)]
    async with wired(synapse) as wire, connect(MatrixTransport(), wire.url, shop.token) as link:
        async with listening(link) as inbox:
            pass
        for text in texts:
            await ann.say(room, text)
        wire.lose_answer_to = b"/messages?"
        async with trio.open_nursery() as fault:
            fault.start_soon(keep_failing)
            async with listening(link, inbox):
                await ann.say(other, "Elsewhere")
                await inbox.heard("Elsewhere")
                await inbox.heard(texts[-1])
            fault.cancel_scope.cancel()
        assert texts[0] not in inbox.texts
        async with listening(link, inbox):
            await inbox.heard(texts[0])
    assert {message.text for message in inbox.messages if not message.passive} == {
        *texts,
        "Elsewhere",
    }
    assert {(alert.conversation, alert.flag) for alert in inbox.alerts} == {
        (room, "history-delayed")
    }
