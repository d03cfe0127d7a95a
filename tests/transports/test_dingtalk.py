"""DingTalk as an employee, against a fake `dws` executable."""

import contextlib

import pytest
import trio
from markdown_it import MarkdownIt

from tests.fakes import dws as fake
from tests.fakes.dws import AT, GROUP, PROFILE
from tests.transports.support import EVERYTHING, Inbox, allow, listening, until
from tests.transports.test_dws_processes import is_alive
from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.errors import StoreUnavailable, TrilogueError
from trilogue.domain.messages import Quote
from trilogue.domain.sends import Outgoing, Refused, Sent, Unknown
from trilogue.domain.shapes import build
from trilogue.transports.dingtalk import DingTalkOptions, DingTalkTransport
from trilogue.transports.protocol import TransportError, Unauthorized

SEND, QUERY = "chat message send", "chat message query-send-status"
TASK = {"success": True, "result": {"openTaskId": "t1"}}


@pytest.fixture
async def dws(tmp_path):
    async with fake.installed(tmp_path) as installed:
        yield installed


@pytest.fixture
async def connection(dws):
    return DingTalkTransport().connect(build(DingTalkOptions, dws.options))


def outgoing(text="hello", **fields):
    return Outgoing("cidAnn==", "", text, "key-1", **{"recipient": "DAnn"} | fields)


# Who it is.


async def test_the_identity_is_the_profile(connection):
    assert await connection.identify() == Identity(PROFILE, "Lin (Acme)")


@pytest.mark.parametrize("version", ["dws version v1.0.9", "some other tool"])
async def test_an_old_or_foreign_dws_is_refused(dws, connection, version):
    dws.version = version
    with pytest.raises(TransportError, match=r"install dws 1\.0\.61 or later"):
        await connection.identify()


@pytest.mark.parametrize(
    ("auth", "state", "cause"),
    [
        ({"authenticated": False}, "required", "not logged in"),
        ({"authenticated": False, "reason": "token_refresh_failed"}, "required", "expired"),
        ({"authenticated": False, "reason": "dek_missing"}, "failed", "AUTH_DEK_MISSING"),
        ({"authenticated": False, "reason": fake.NOISE}, "failed", "AUTH_FAILED"),
        ({"token_valid": False}, "failed", "AUTH_TOKEN_INVALID"),
        ({"user_id": "other"}, "failed", "IDENTITY_MISMATCH"),
    ],
)
async def test_a_login_that_does_not_hold(dws, connection, auth, state, cause):
    dws.auth = auth
    with pytest.raises(Unauthorized, match=cause) as raised:
        await connection.identify()
    assert raised.value.state == state


@pytest.mark.parametrize(("output", "status"), [(fake.NOISE, 0), ({"error": fake.NOISE}, 5)])
async def test_a_failed_check_is_passing_and_shows_no_output(dws, connection, output, status):
    dws.next_run("auth status", output, status)
    with pytest.raises(TransportError, match="COMMAND_FAILED") as raised:
        await connection.identify()
    assert not isinstance(raised.value, Unauthorized)
    assert fake.NOISE not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "'profile' is missing"),
        ({"profile": "corp1"}, "corpId:userId"),
        ({"profile": "corp1:user1,corp2"}, "corpId:userId"),
        ({"profile": PROFILE, "command": "/opt/other"}, "ends in /dws"),
        ({"profile": PROFILE, "command": "bin/dws"}, "absolute"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(TrilogueError, match=cause):
        build(DingTalkOptions, options)


async def test_dws_is_found_on_the_path_and_gets_none_of_our_secrets(dws, tmp_path, monkeypatch):
    for name, value in {"PATH": tmp_path, "HOME": tmp_path, "MODEL_KEY": "not-for-dws"}.items():
        monkeypatch.setenv(name, str(value))
    await DingTalkTransport().connect(DingTalkOptions(profile=PROFILE)).identify()
    assert [run.environment["HOME"] for run in dws.runs] == [str(tmp_path)] * 2
    assert not any("not-for-dws" in run.environment.values() for run in dws.runs)


# What comes in.


async def test_events_are_translated_and_odd_lines_stall_nothing(dws, connection):
    quoted = {"message_id": "m0", "sender": "Lin", "content": "earlier"}
    forwarded = [{"sender": "Bo", "content": "see this"}, 7]
    async with listening(connection) as inbox:
        await dws.emit(
            dws.event("你好", quoted_message=quoted, event_time=1_700_000_000_500),
            "not json\n[]\n\n" + "[" * 100_000 + "\n",
            dws.event("no conversation", conversation_id=None),
            dws.event({"odd": True}),
            dws.event("nobody's", sender_open_dingtalk_id=None),
            dws.event("chat history", forward_messages=forwarded),
            dws.event("@Lin only text", GROUP),
            dws.event("last", AT),
        )
        await inbox.heard("last")
    direct, odd, unsigned, forward, plain, mention = inbox.messages
    assert (direct.kind, direct.conversation, direct.title) == ("direct", "cidAnn==", "Ann")
    assert (direct.sender_id, direct.text, direct.occurred_at) == ("DAnn", "你好", 1_700_000_000.5)
    assert direct.quote == Quote("m0", "Lin", "earlier")
    assert (odd.format, unsigned.origin) == ("unsupported", "unknown")
    assert forward.text == "chat history\n> Bo: see this"
    assert [(m.kind, m.mentioned) for m in (plain, mention)] == [("group", False), ("group", True)]


async def test_conversations_that_no_route_covers_stay_private(dws, connection):
    async with listening(connection, plan=Plan(frozenset({("group", "cidTeam==")}))) as inbox:
        other_group = dws.event("elsewhere", GROUP, conversation_id="cidOther==")
        await dws.emit(dws.event("private"), other_group, dws.event("routed", GROUP))
        await inbox.heard("routed")
    assert inbox.texts == ["routed"]


async def test_a_subscription_line_is_not_readiness(dws, connection):
    async def never_ready(run):
        await run.print("[event] subscription s1\n[event] readying\n", "err")
        return 1

    dws.scripts["event consume"], inbox = [never_ready], Inbox()
    with pytest.raises(TransportError, match="STREAM_NOT_READY"):
        await connection.listen(EVERYTHING, inbox)
    assert inbox.pages == []


async def test_stopping_unsubscribes_and_keeps_every_line(dws, connection):
    dws.parting = [dws.event(f"parting {number}") for number in range(1000)]  # Over a pipe's size.
    async with listening(connection) as inbox:
        await dws.emit(dws.event("just before"))
    assert list(dict.fromkeys(inbox.texts)) == ["just before"] + [e["content"] for e in dws.parting]
    assert dws.unsubscribed == 1
    assert not is_alive(dws.ran("event consume")[0].pid)


async def test_lines_whose_write_failed_are_stored_by_the_next_connection(dws):
    class FullDisk(Inbox):
        async def store(self, page):
            if page.messages:
                raise StoreUnavailable("the disk is full")
            await dws.emit(dws.event("kept"))

    transport, options = DingTalkTransport(), build(DingTalkOptions, dws.options)
    with pytest.raises(StoreUnavailable):
        await transport.connect(options).listen(EVERYTHING, FullDisk())
    async with listening(transport.connect(options)) as inbox:
        await inbox.heard("kept")


@pytest.mark.parametrize(("logged_in", "cause"), [(True, "STREAM_EXITED"), (False, "log in again")])
async def test_a_stream_that_ends_says_whether_to_retry(dws, connection, logged_in, cause):
    class Ending(Inbox):
        async def store(self, page):
            dws.auth = {"authenticated": logged_in}
            await dws.end_streams()

    with pytest.raises(TransportError, match=cause) as raised:
        await connection.listen(EVERYTHING, Ending())
    assert isinstance(raised.value, Unauthorized) != logged_in


# What goes out.


async def test_a_direct_reply_goes_to_the_person_and_a_group_reply_to_the_group(dws, connection):
    assert await connection.send(outgoing(), allow) == Sent("msg-t1")
    assert await connection.send(outgoing(kind="group"), allow) == Sent("msg-t2")
    shared = {"content": "hello", "idempotency-key": "key-1", "ai-tag": "true"}
    shared |= {"format": "json", "profile": PROFILE}
    assert dws.sent == [
        shared | {"open-dingtalk-id": "DAnn"},
        shared | {"conversation-id": "cidAnn=="},
    ]


async def test_nothing_runs_without_a_recipient_or_an_authorization(dws, connection):
    async def forbid():
        raise TransportError("paused")

    refusal = Refused("DINGTALK_DIRECT_RECIPIENT_UNAVAILABLE")
    assert await connection.send(outgoing(recipient=None), allow) == refusal
    with pytest.raises(TransportError, match="paused"):
        await connection.send(outgoing(), forbid)
    assert dws.runs == []


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize(
    "text", ["--at-all", " @notes.txt", "-", "$(date) `id` 'a' \"b\"", "hi <@all>", "![a](b.png)"]
)
async def test_text_is_never_a_flag_a_file_or_a_ping(dws, connection, text, markdown):
    assert await connection.send(outgoing(text, markdown=markdown), allow) == Sent("msg-t1")
    [content] = dws.texts
    assert "<@" not in content
    assert content.replace("\\", "") == text.strip()


async def test_literal_text_reads_as_written_and_markdown_is_passed_on(dws, connection):
    text = "**a** and [b](https://example.org)\n# c\0"
    for markdown in False, True:
        await connection.send(outgoing(text, markdown=markdown), allow)
    literal, styled = map(MarkdownIt().render, dws.texts)
    assert literal == "<p>**a** and [b](https://example.org)<br />\n# c\ufffd</p>\n"
    assert styled.startswith("<p><strong>a</strong> and <a href=")


@pytest.mark.parametrize("markdown", [False, True])
async def test_each_part_of_a_long_text_fits_once_escaped(dws, connection, markdown):
    parts = connection.split("*价格* <@a>\n" * 500, markdown)
    for part in parts:
        assert isinstance(await connection.send(outgoing(part, markdown=markdown), allow), Sent)
    assert "".join(dws.texts).count("价格") == 500


@pytest.mark.parametrize(
    ("output", "status", "expected"),
    [
        ({"data": {"open_message_id": "m9", "send_status": "delivered"}}, 0, Sent("m9")),
        ({"success": False, "message": fake.NOISE}, 0, Refused("DINGTALK_SEND_FAILED")),
        ({"result": {"status": "REJECTED"}}, 0, Refused("DINGTALK_SEND_REJECTED")),
        ({"data": {"result": {"openTaskId": "t7"}}}, 0, Sent("msg-t7")),
        (TASK, 1, Sent("msg-t1")),
        ({"success": False}, 1, None),
        ({"success": True, "status": "SUCCESS"}, 0, None),
        (fake.NOISE, 0, None),
        ("panic", 2, None),
    ],
)
async def test_what_a_send_prints(dws, connection, output, status, expected):
    dws.next_run(SEND, output, status)
    outcome = await connection.send(outgoing(), allow)
    assert outcome == expected if expected else isinstance(outcome, Unknown)
    assert fake.NOISE not in repr(outcome)
    assert len(dws.ran(SEND)) == 1


async def test_a_missing_dws_is_a_refusal(tmp_path):
    options = DingTalkOptions(profile=PROFILE, command=str(tmp_path / "dws"))
    outcome = await DingTalkTransport().connect(options).send(outgoing(), allow)
    assert outcome == Refused("dws could not be started (No such file or directory)")


async def test_a_query_that_fails_is_no_verdict_and_is_asked_again(dws, connection):
    dws.next_run(QUERY, {"success": False})
    dws.send_status = "FAILED"
    assert await connection.send(outgoing(), allow) == Refused("DINGTALK_SEND_FAILED")
    assert len(dws.ran(QUERY)) == 2


@contextlib.asynccontextmanager
async def sending(connection, outcomes):
    async def send():
        with scope:
            outcomes.append(await connection.send(outgoing(), allow))

    scope = trio.CancelScope()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(send)
        yield scope


async def test_the_task_id_survives_a_hang_and_a_cancellation(mock_clock, dws, connection):
    mock_clock.rate = 1
    dws.next_run(SEND, TASK, None)
    dws.next_run(QUERY, "", None)
    async with sending(connection, outcomes := []) as scope:
        await until(lambda: dws.ran(SEND))
        mock_clock.jump(15)
        await until(lambda: dws.ran(QUERY))
        scope.cancel()
        mock_clock.jump(5)
    [outcome] = outcomes
    assert (type(outcome), outcome.handle) == (Unknown, "t1")
    assert not any(is_alive(run.pid) for run in dws.runs)

    assert await connection.look_up(outgoing()) is None
    assert await connection.look_up(outgoing(handle=outcome.handle)) == Sent("msg-t1")
    assert len(dws.ran(SEND)) == 1


# Discovery.


async def test_conversations_are_paged_and_titles_found(dws, connection):
    kinds = [True, "P2P", 1, False, "groupChat", 0, "novel"] + ["group"] * 100
    dws.conversations = [
        {"openConversationId": f"c{n}", "conversationName": f"Chat {n}", "conversationType": kind}
        for n, kind in enumerate(kinds)
    ]
    first = await connection.conversations(None)
    assert [each.kind for each in first.items[:6]] == ["direct"] * 3 + ["group"] * 3
    last = await connection.conversations(first.next)
    assert (len(first.items), len(last.items), last.next) == (99, 7, None)
    assert (await connection.conversation("c106")).title == "Chat 106"
    assert await connection.conversation("absent") is None
    with pytest.raises(TrilogueError, match="cursor"):
        await connection.conversations("first")
