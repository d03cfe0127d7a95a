"""A Slack connection against the fake: sending, files, discovery, the socket and recovery."""

import contextlib
import time
from types import SimpleNamespace

import attrs
import pytest
import trio
import trio.testing
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse
from starlette.responses import JSONResponse, Response

from tests.fakes.server import serve
from tests.fakes.slack import (
    ANN,
    BEN,
    BOT,
    CHANNEL,
    DIRECT,
    FakeSlack,
    envelope,
    failure,
    rate_limit,
)
from tests.transports.support import EVERYTHING, Inbox, allow, dead_url, listening, until, wired
from trilogue.transports import (
    Conversation,
    File,
    Media,
    Outgoing,
    Page,
    Plan,
    Refused,
    Retry,
    Secret,
    Sent,
    TooLarge,
    TransportError,
    Unauthorized,
    Unknown,
)
from trilogue.transports.slack import SlackOptions, SlackTransport, recovery
from trilogue.transports.slack.connection import SCOPES


@pytest.fixture
async def api():
    fake = FakeSlack()
    async with serve(fake) as fake.url:
        yield fake


@contextlib.asynccontextmanager
async def connect(api, *ways_in, url=None):
    secrets = {name: Secret(getattr(api, name)) for name in ("token", *ways_in)}
    options = SlackOptions(base_url=url or api.url, **secrets)
    async with contextlib.aclosing(SlackTransport().connect(options)) as connection:
        await connection.identify()
        yield connection


@pytest.fixture
async def slack(api):
    async with connect(api, "app_token") as connection:
        yield connection


def reply(text="Hello", thread="", **fields):
    return Outgoing(CHANNEL, thread, text, "1.0.7", kind="group", **fields)


def file(name="a.txt", data=b"abc", caption=""):
    described = {"type": "document", "mime": "text/plain", "size": len(data), "digest": name}
    return File(name=name, data=data, caption=caption, **described)


def away_for(seconds):
    inbox = Inbox()
    inbox.pages.append(Page(cursor=str(int(time.time() - seconds)), stream="history"))
    return inbox


async def caught_up(inbox):
    await until(lambda: float(inbox.cursor("history") or 0) > time.time() - 100)


async def test_slacks_own_sdk_accepts_the_fake(api):
    web = WebClient(api.token, base_url=f"{api.url}/api/", retry_handlers=[])

    def use_the_web_api():
        assert web.auth_test()["user_id"] == BOT
        root = web.chat_postMessage(channel=CHANNEL, text="Hi")["ts"]
        web.files_upload_v2(channel=CHANNEL, thread_ts=root, content=b"abc", filename="a.txt")
        [_, upload] = web.conversations_replies(channel=CHANNEL, ts=root)["messages"]
        assert web.files_info(file=upload["files"][0]["id"])["file"]["size"] == 3
        assert len(web.conversations_history(channel=CHANNEL)["messages"]) == 1
        assert [len(page["channels"]) for page in web.users_conversations(limit=1)] == [1, 1]
        with pytest.raises(SlackApiError, match="channel_not_found"):
            web.conversations_info(channel="C0GONE")

    await trio.to_thread.run_sync(use_the_web_api)
    assert len(api.unacknowledged) == 2
    client = SocketModeClient(api.app_token, web_client=web, auto_reconnect_enabled=False)
    client.socket_mode_request_listeners.append(
        lambda _, request: client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
    )
    try:
        await trio.to_thread.run_sync(client.connect)
        await until(lambda: not api.unacknowledged)
    finally:
        await trio.to_thread.run_sync(client.close)


@pytest.mark.parametrize(
    ("text", "markdown", "wire"),
    [
        ("**Open** at *9*, ~~8~~ `a<b`", True, "*Open* at _9_, ~8~ `a&lt;b`"),
        ("# Menu\n- rye\n\n> said", True, "*Menu*\n• rye\n\n> said"),
        ("```py\nx = 1\n```", True, "```\nx = 1\n```"),
        ("[your bank](https://a.example/?a&b)", True, "your bank (https://a.example/?a&amp;b)"),
        ("<!channel> &lt;@U1&gt;", False, "&lt;!channel&gt; &amp;lt;@U1&amp;gt;"),
        ("**as typed**", False, "**as typed**"),
    ],
)
async def test_what_goes_on_the_wire(api, slack, text, markdown, wire):
    outcome = await slack.send(reply(text, markdown=markdown), allow)
    [call] = api.called("chat.postMessage")
    assert (call["text"], call["mrkdwn"], call["unfurl_links"]) == (wire, markdown, False)
    assert outcome == Sent(api.sent[0]["ts"])


async def test_no_markdown_pings_or_hides_a_link(api, slack):
    texts = ["<!here>", "&lt;!here&gt;", "\\<@U1\\>", "`<!here>`", "<https://a.example|bank>"]
    texts += ["[<!here>](https://a.example/>|<!here>)", "```<!here>\n<!here>\n```", "&#60;!here>"]
    for text in texts:
        await slack.send(reply(text, markdown=True), allow)
    assert ["<" in message["text"] for message in api.sent] == [False] * len(texts)


@pytest.mark.parametrize("markdown", [False, True])
async def test_parts_fit_once_they_are_escaped(api, slack, markdown):
    for part in slack.split("a&b " * 1500, markdown):
        await slack.send(reply(part, markdown=markdown), allow)
    texts = [message["text"] for message in api.sent]
    assert max(map(len, texts)) <= 4000
    assert " ".join(texts).split() == ["a&amp;b"] * 1500


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (rate_limit(7), Retry),
        (failure("not_in_channel"), Refused),
        (failure("token_revoked"), Refused),
        (failure("internal_error"), Unknown),
        (failure("something_new"), Unknown),
        (JSONResponse({"ok": True}), Unknown),
        (Response("Bad gateway", 502), Unknown),
    ],
)
async def test_what_an_answer_means(api, slack, response, outcome):
    api.overrides["chat.postMessage"].append(response)
    assert type(await slack.send(reply(), allow)) is outcome


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_send_is_found_in_history_by_its_key(api, slack, in_thread):
    api.page_size = 2
    thread = api.write(ANN, CHANNEL, "Root")["ts"] if in_thread else ""
    message = reply(thread=thread)
    copied = {"event_type": "trilogue_send", "event_payload": {"key": message.key}}
    api.write(BEN, CHANNEL, "Hello", metadata=copied, thread_ts=thread)
    assert await slack.look_up(message) is None
    sent = await slack.send(message, allow)
    for _ in range(3):
        api.write(ANN, CHANNEL, "Later")
    assert await slack.look_up(message) == sent


async def test_only_sharing_the_files_is_authorized_and_its_echo_is_left_out(api, slack):
    root = api.write(ANN, CHANNEL, "Root")["ts"]
    uploaded_by_then = []

    async def authorize():
        uploaded_by_then.append((len(api.files), len(api.sent)))

    files = file(caption="<!here>"), file("b.txt")
    async with listening(slack) as inbox:
        sent = await slack.send(reply("", root, files=files), authorize)
        await until(lambda: not api.unacknowledged)
    assert uploaded_by_then == [(2, 0)]
    assert api.sent[0]["text"] == "&lt;!here&gt;"
    assert (sent, api.sent[0]["thread_ts"], inbox.messages) == (Sent(min(api.files)), root, [])


async def test_an_upload_whose_answer_is_lost_is_found(api):
    kept = []
    message = attrs.evolve(reply("", files=(file(),)), keep=kept.append)
    async with wired(api.url) as wire, connect(api, url=wire.url) as slack:
        wire.lose_answer_to = b"completeUpload"
        with pytest.raises(TransportError):
            await slack.send(message, allow)
        await until(lambda: api.sent)
        assert slack.traits.early_handles
        found = await slack.look_up(attrs.evolve(message, handle=kept[0]))
    assert found == Sent(api.sent[0]["files"][0]["id"])


async def test_an_upload_that_cannot_start_is_not_in_doubt(api, slack):
    with dead_url() as elsewhere:
        slot = JSONResponse({"ok": True, "file_id": "F1", "upload_url": elsewhere})
        api.overrides["files.getUploadURLExternal"] += [
            rate_limit(9),
            failure("missing_scope"),
            slot,
        ]
        outcomes = [await slack.send(reply("", files=(file(),)), allow) for _ in range(3)]
    assert [type(outcome) for outcome in outcomes] == [Retry, Refused, Refused]
    assert outcomes[0].delay == 9


async def test_albums_have_ten_files_and_one_caption_at_most(slack):
    files = [*[file()] * 11, file(caption="Another"), file()]
    assert [len(album) for album in slack.group(files)] == [10, 1, 2]
    for unfit, cause in [(file(data=b""), "empty"), (file(caption="&" * 801), "caption")]:
        with pytest.raises(TransportError, match=cause):
            slack.group([unfit])


async def test_a_file_comes_only_from_slack_and_within_the_limit(api, slack):
    page = api.add_file("a.html", b"<p>Mine</p>", "text/html")
    media = Media("file", reference=page["id"])
    assert await slack.fetch(media, 100) == b"<p>Mine</p>"
    with pytest.raises(TooLarge):
        await slack.fetch(media, 5)
    page["size"] = 5000  # What comes is then some other page.
    with pytest.raises(TransportError, match="login page"):
        await slack.fetch(media, 100)
    with (
        dead_url() as page["url_private_download"],
        pytest.raises(TransportError, match="own host"),
    ):
        await slack.fetch(media, 100)


async def test_conversations_are_listed_and_titled(api, slack):
    api.page_size = 1
    first = await slack.conversations(None)
    second = await slack.conversations(first.next)
    general = Conversation(conversation=CHANNEL, kind="group", title="#general")
    assert first.items == [Conversation(conversation=DIRECT, kind="direct", title="Ann")]
    assert (second.items, second.next) == ([general], None)
    assert await slack.conversation(CHANNEL) == general
    assert await slack.conversation("C0GONE") is None


async def test_mistakes_in_the_set_up_are_named(api):
    api.scopes = [scope for scope in SCOPES if scope != "im:history"]
    async with connect(api, url=f"{api.url}/api/") as slack:
        assert await slack.diagnose() == ["The Slack app lacks these scopes: im:history"]
        with pytest.raises(TransportError, match="app_token_env"):
            await slack.listen(EVERYTHING, Inbox())
        api.overrides["auth.test"].append(JSONResponse({"ok": True, "user_id": ANN}))
        with pytest.raises(Unauthorized, match="xoxb-"):
            await slack.identify()
    async with connect(api, "app_token") as slack:
        api.app_token = "another"
        with pytest.raises(Unauthorized, match="app token"):
            await slack.listen(EVERYTHING, Inbox())


async def test_names_are_asked_for_once_and_are_not_needed(api, slack):
    async with listening(slack) as inbox:
        api.say(ANN, DIRECT, "One")
        api.say(ANN, DIRECT, f"Ask <@{BEN}> or <@U0GONE>")
        named = await inbox.heard("Ask @Ben or @U0GONE")
    assert named.sender_name == "Ann"
    assert sorted(call["user"] for call in api.called("users.info")) == [ANN, BEN, "U0GONE"]


async def test_a_disconnect_frame_is_no_fault(api, slack):
    async with listening(slack) as inbox:
        api.disconnect("refresh_requested")
        api.say(ANN, DIRECT, "Still there?")
        await inbox.heard("Still there?")
        await until(lambda: not api.unacknowledged)
    assert len(api.tickets) == 2


async def test_socket_mode_being_turned_off_is_a_fault(api, slack):
    api.disconnect("link_disabled")
    with pytest.raises(TransportError, match="turned off"):
        await slack.listen(EVERYTHING, Inbox())


@pytest.mark.parametrize(
    "end", [{"type": "app_uninstalled"}, {"type": "tokens_revoked", "tokens": {"bot": [BOT]}}]
)
async def test_the_end_of_our_access_ends_the_listener(api, slack, end):
    api.push(envelope({"type": "tokens_revoked", "tokens": {"oauth": [ANN]}}))
    api.say(ANN, DIRECT, "Before")
    api.push(envelope(end))
    with pytest.raises(Unauthorized, match="uninstalled"):
        await slack.listen(EVERYTHING, inbox := Inbox())
    assert "Before" in inbox.texts


@pytest.mark.parametrize("way_in", ["app_token", "signing_secret"])
async def test_what_slack_dropped_comes_from_history(api, way_in):
    api.page_size = 2
    old = api.write(ANN, CHANNEL, "Yesterday", ago=86400)["ts"]
    api.write(BEN, CHANNEL, "Heard then", ago=80000, thread_ts=old)
    api.write(BEN, CHANNEL, "In an old thread", ago=900, thread_ts=old)
    asked = api.write(ANN, CHANNEL, f"<@{BOT}> open?", ago=800)["ts"]
    api.write(BEN, CHANNEL, "Me too", ago=700, thread_ts=asked)
    for number in range(3):
        api.write(ANN, DIRECT, f"Line {number}", ago=600)
    api.overrides["conversations.history"].append(rate_limit(1))
    async with connect(api, way_in) as slack, listening(slack, away_for(3600)) as inbox:
        await caught_up(inbox)
    assert sorted((m.text, m.kind, m.thread, m.mentioned) for m in inbox.messages) == [
        ("@shop open?", "group", asked, True),
        ("In an old thread", "group", old, False),
        *[(f"Line {number}", "direct", "", False) for number in range(3)],
        ("Me too", "group", asked, False),
    ]


async def test_a_chat_with_missed_messages_too_old_to_fetch_is_flagged(api, slack):
    api.write(ANN, DIRECT, "Too old", ago=20 * 86400)
    api.write(ANN, CHANNEL, "Heard then", ago=40 * 86400)
    api.write(ANN, CHANNEL, "Recent", ago=86400)
    async with listening(slack, away_for(30 * 86400)) as inbox:
        await caught_up(inbox)
    assert inbox.texts == ["Recent"]
    assert [(alert.conversation, alert.flag) for alert in inbox.alerts] == [(DIRECT, "history-gap")]


async def test_a_first_start_and_an_unrouted_channel_fetch_nothing(api, slack):
    async with listening(slack) as inbox:
        await caught_up(inbox)
    async with listening(slack, away_for(3600), Plan(frozenset({("direct", "all")}))) as inbox:
        await caught_up(inbox)
    assert [call["channel"] for call in api.called("conversations.history")] == [DIRECT]


async def test_failed_recovery_keeps_its_place_and_stops_nothing(api, slack, mock_clock):
    mock_clock.rate = 1
    api.write(ANN, DIRECT, "Missed", ago=600)
    api.overrides["conversations.history"].append(failure("internal_error"))
    async with listening(slack, away_for(3600)) as inbox:
        await until(lambda: api.called("conversations.history"))
        api.say(ANN, DIRECT, "Live")
        await inbox.heard("Live")
        await until(lambda: not api.unacknowledged)
        assert float(inbox.cursor("history")) < time.time() - 3000
        mock_clock.jump(61)
        await inbox.heard("Missed")


async def test_a_chat_whose_history_fails_holds_up_no_other(api, slack, mock_clock):
    mock_clock.rate = 1
    api.write(ANN, DIRECT, "In the failing chat", ago=600)
    api.write(BEN, CHANNEL, "In the next chat", ago=600)
    api.overrides["conversations.history"].append(failure("internal_error"))
    async with listening(slack, away_for(3600)) as inbox:
        await inbox.heard("In the next chat", timeout=10)
        assert float(inbox.cursor("history")) < time.time() - 3000
        await trio.testing.wait_all_tasks_blocked()
        mock_clock.jump(61)
        await inbox.heard("In the failing chat")
        await caught_up(inbox)
    asked = [call["channel"] for call in api.called("conversations.history")]
    assert asked == [DIRECT, CHANNEL, DIRECT]


async def test_a_slow_recovery_is_not_taken_for_another_absence(api, mock_clock, monkeypatch):
    mock_clock.rate = 1
    wall, lead = time.time(), -trio.current_time()
    clock = SimpleNamespace(time=lambda: wall + lead + trio.current_time())
    monkeypatch.setattr(recovery, "time", clock)
    api.overrides["conversations.history"].append(rate_limit(100))
    async with connect(api, "signing_secret") as slack, listening(slack, away_for(3600)) as inbox:
        for _ in range(15):
            await trio.testing.wait_all_tasks_blocked(0.05)
            mock_clock.jump(20)
        await caught_up(inbox)
    asked = [call["channel"] for call in api.called("conversations.history")]
    assert asked == [DIRECT, DIRECT, CHANNEL]
