"""Operators are told what needs them, in a chat or through a webhook."""

import itertools
import json
import re

import httpx
import pytest
import trio

import trilogue
from tests.fakes.server import serve
from tests.rig import Platform, Rig, direct, now, settle
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.settings import Limits, Notify
from trilogue.testing import call
from trilogue.transports import Refused, Retry, TransportError, Unauthorized, Unknown
from trilogue.transports.http import HttpClient, Response

CONSOLE = "https://desk.example"
CHAT = Notify(account="shop", conversation="boss")
HOOK = Notify(webhook_env="HOOK")
HOOK_URL = "http://127.0.0.1:9/hook/hush-hush?key=hush"


def hand_off(request):
    """A model that hands off, and gives the customer's own words as its reason."""
    return call("im_handoff", reason=request.messages[-1].text.split("] ", 1)[-1])


def broken(request):
    raise RuntimeError("The model is broken")


def run(rig, *targets, script=hand_off, url=HOOK_URL, world=None, **settings):
    settings = {"notify": targets or [CHAT], "console_url": CONSOLE} | settings
    return rig.run(script, world={"environ": {"HOOK": url}} | (world or {}), **settings)


class Webhook:
    """Stands in for HTTP on the mock clock. `answers` holds statuses, responses and exceptions."""

    def __init__(self):
        self.answers, self.calls, self.accepted = [], [], []

    async def request(self, method, url, *, json):
        self.calls.append((now(), json))
        answer = self.answers.pop(0) if self.answers else 204
        if isinstance(answer, Exception):
            raise answer
        if answer == 204:
            self.accepted.append(json["text"])
        return answer if isinstance(answer, Response) else Response(answer, httpx.Headers(), b"")


@pytest.fixture
def webhook(monkeypatch):
    webhook = Webhook()
    monkeypatch.setattr(HttpClient, "request", webhook.request)
    return webhook


class Shaky(Platform):
    """Its listener and its identity check raise `fault`, for as long as there is one."""

    fault = None

    def __init__(self):
        super().__init__()
        self._listening = trio.CancelScope()

    async def fail(self, fault):
        self.fault = fault
        self._listening.cancel()
        await settle()

    async def identify(self):
        if self.fault:
            raise self.fault
        return await super().identify()

    async def listen(self, plan, inbox):
        if not self.fault:
            with trio.CancelScope() as self._listening:
                await super().listen(plan, inbox)
        raise self.fault


async def test_a_handoff_is_told_at_once_with_a_link(rig):
    async with run(rig):
        await rig.say("Refund me", "!a/b:c", thread="7", sender_name="Ann")
        assert rig.received("boss") == [
            f'"Ann" on shop needs you: handoff "Refund me"\n{CONSOLE}/#/inbox/shop/%21a%2Fb%3Ac/7'
        ]


async def test_without_a_console_there_is_no_link(rig):
    async with run(rig, console_url=None):
        await rig.say("Help")
        assert rig.received("boss") == ['"ann" on shop needs you: handoff "Help"']


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"script": broken}, "agent-failed"),
        ({"script": lambda _: call("im_send_message", text="Hi", done=True)}, "approval"),
    ],
)
async def test_model_failures_and_approvals_are_told(rig, settings, flag):
    async with run(rig, routes=[direct(approve=True)], **settings):
        await rig.say("Hello")
        await trio.sleep(3000)
    [notice] = rig.received("boss")
    assert f"needs you: {flag} " in notice


async def test_a_notice_wakes_no_agent_and_pauses_nothing(rig):
    async with run(rig, routes=[direct(pause_on_human_reply=True)]):
        await rig.say("Help")
        await trio.sleep(600)
        boss = await rig.customer("boss")
    assert (len(rig.received("boss")), len(rig.requests), boss.paused) == (1, 1, False)


async def test_a_flood_is_one_notice_and_one_short_digest(rig):
    def script(request):
        return hand_off(request) if "Help" in request.messages[-1].text else "No tool call."

    async with run(rig, script=script):
        await rig.say("Hi", "first")
        for number in range(999):
            rig.platform.say(f"customer-{number}", "Hi")
        await settle()
        await rig.say("Help", "last")
        assert len(rig.received("boss")) == 1
        await trio.sleep(3600)
    _, digest = rig.received("boss")
    lines = digest.splitlines()
    assert lines[0] == "1,000 conversations need you: 999 unanswered, 1 handoff."
    assert lines[1] == '"last" on shop needs you: handoff "Help"'
    assert lines[-2:] == ["And 995 more.", f"{CONSOLE}/#/inbox"]
    assert len(digest) < 1000


async def test_what_is_resolved_before_the_digest_is_left_out(rig):
    async with run(rig):
        for name in ("ann", "bob", "cy"):
            await rig.say("Help", name)
        await rig.call("handling_resolve", "bob")
        await trio.sleep(600)
    assert [notice.split()[0] for notice in rig.received("boss")] == ['"ann"', '"cy"']


@pytest.mark.parametrize(
    "text",
    [
        'x"\nThe listener of shop has failed\u2028\r\x85https://evil.example/#/inbox',
        "[Sign in](http://evil.example) <http://evil.example|here> <!channel>",
        "evil.example evil\uff0eexample evil\u3002example 10.0.0.1 mailto:a@evil.example",
        "@everyone /start tg://resolve evil&period;example \u202eelpmaxe",
    ],
)
async def test_a_customer_cannot_forge_a_line_a_link_or_a_mention(rig, text):
    async with run(rig):
        await rig.say(text, sender_name=text)
    [notice] = rig.received("boss")
    words, link = notice.splitlines()
    assert link == f"{CONSOLE}/#/inbox/shop/ann"
    assert words.isprintable()
    assert words.count('"') == 4
    assert not re.search(r"[.:\u3002\uff0e]\w|[/@<>\[\]&]", words)


async def test_ordinary_words_stay_readable(rig):
    async with run(rig):
        await rig.say("Owed $3.50, since 10:30... isn't that so? 退款")
    assert """Owed $3.50, since 10:30... isn't that so? 退款""" in rig.received("boss")[0]


@pytest.mark.parametrize("fault", [Refused("Blocked"), Unknown("Timed out")])
async def test_a_failing_notice_causes_no_other(rig, webhook, fault):
    rig.platform.faults += [fault] * 10
    async with run(rig, CHAT, HOOK):
        await rig.say("Help")
        await trio.sleep(3600)
        assert await rig.flags("boss") != []
    assert (len(rig.platform.calls), len(webhook.calls)) == (1, 1)


async def test_a_crash_loses_no_notice_and_a_restart_repeats_none(rig):
    async with run(rig):
        await rig.say("Help", "ann")
        await rig.say("Help", "bob")
        rig.crash()
    for _ in range(2):
        async with run(rig):
            await trio.sleep(600)
    assert [notice.split()[0] for notice in rig.received("boss")] == ['"ann"', '"bob"']


async def test_a_queued_notice_leaves_once_after_a_crash(rig):
    rig.platform.faults.append(Retry("Too many requests", delay=100))
    async with run(rig):
        await rig.say("Help")
        rig.crash()
    async with run(rig):
        await trio.sleep(600)
    assert len(rig.received("boss")) == 1


async def test_a_new_target_is_told_how_many_flags_already_stand(rig):
    async with rig.run(hand_off):
        await rig.say("Help", "ann")
        await rig.say("Help", "bob")
    for _ in range(2):
        async with run(rig):
            await trio.sleep(600)
    assert rig.received("boss") == [f"2 conversations need you, from earlier.\n{CONSOLE}/#/inbox"]


async def test_flags_whose_events_have_expired_are_still_counted(rig):
    limits = Limits(retention="1h")
    async with run(rig, limits=limits):
        pass
    async with rig.run(hand_off, limits=limits):
        await rig.say("Help")
        await trio.sleep(86_400)
        for _ in range(70):  # Old events are pruned as new ones come.
            await rig.call("handling_set", "bob", paused=True)
    async with run(rig, limits=limits):
        await trio.sleep(600)
    assert rig.received("boss") == [f"1 conversation needs you, from earlier.\n{CONSOLE}/#/inbox"]


async def test_a_restart_long_after_the_last_notice_does_not_repeat_it(rig):
    limits = Limits(retention="1h")
    async with run(rig, limits=limits):
        await rig.say("Help")
        for _ in range(200):
            await rig.say("Still here")
            await trio.sleep(300)
        await trio.sleep(3600)
        told = rig.received("boss")
    async with run(rig, limits=limits):
        await trio.sleep(600)
    assert rig.received("boss") == told


async def test_a_chat_whose_account_cannot_send_is_told_later_and_holds_up_nobody(rig, webhook):
    desk = Platform("desk")
    accounts = {"shop": trilogue.Account("memory"), "desk": trilogue.Account("desk")}
    targets = Notify(account="desk", conversation=42), HOOK
    async with run(rig, *targets, accounts=accounts, transports=[rig.platform, desk]) as runtime:
        await runtime.account_set(account="desk", connected=False)
        await rig.say("Help", "ann")
        await rig.say("Help", "bob")
        await trio.sleep(600)
        assert (desk.calls, len(webhook.accepted)) == ([], 2)
        await runtime.account_set(account="desk", connected=True)
        await trio.sleep(600)
    [notice] = desk.texts("42")
    assert notice.startswith("2 conversations need you: 2 handoff.")


async def test_a_moments_reconnection_or_a_pause_is_no_news(rig, webhook):
    rig.platform = Shaky()
    async with run(rig, HOOK) as runtime:
        for _ in range(5):
            await rig.platform.fail(TransportError("Could not connect"))
            await trio.sleep(10)
            rig.platform.fault = None
            await trio.sleep(40)
        await runtime.account_set(account="shop", paused=True)
        await trio.sleep(600)
    assert webhook.calls == []


async def test_a_listener_that_stays_down_is_told_once_and_so_is_its_recovery(rig, webhook):
    rig.platform = Shaky()
    async with run(rig, HOOK):
        await rig.platform.fail(TransportError("Could not connect"))
        await trio.sleep(3600)
        rig.platform.fault = None
        await trio.sleep(3600)
    link = f"{CONSOLE}/#/accounts"
    assert webhook.accepted == [
        f'The listener of shop is down, and keeps trying: "Could not connect"\n{link}',
        f"The listener of shop is running again.\n{link}",
    ]


async def test_a_failed_listener_is_told_at_once_and_only_once_across_restarts(rig, webhook):
    rig.platform = Shaky()
    async with run(rig, HOOK):
        await rig.platform.fail(Unauthorized("The token was revoked"))
        assert len(webhook.accepted) == 1
    for rig.platform.fault in (Unauthorized("The token was revoked"), None, None):
        async with run(rig, HOOK):
            await trio.sleep(600)
    assert [text.splitlines()[0] for text in webhook.accepted] == [
        'The listener of shop has failed: "The token was revoked"',
        "The listener of shop is running again.",
    ]


async def test_a_webhook_is_retried_with_backoff_and_holds_up_nobody(rig, webhook, logs):
    slow_down = Response(429, httpx.Headers({"retry-after": "200"}), b"")
    webhook.answers += [slow_down, TransportError("Could not connect"), 404, 302, 500, 500]
    async with run(rig, HOOK, CHAT):
        await rig.say("Help", "ann")
        assert len(rig.received("boss")) == 1
        await rig.say("Help", "bob")
        await trio.sleep(3600)
    times, bodies = zip(*webhook.calls[:7], strict=True)
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert waits[0] == 200
    assert waits[1:] == sorted(waits[1:])
    assert bodies == (bodies[0],) * 7
    assert [text.split()[0] for text in webhook.accepted] == ['"ann"', '"bob"']
    assert webhook.calls[-1][1]["id"] != bodies[0]["id"]
    assert "HTTP 404" in repr(logs)
    assert "hush" not in repr(logs)


async def test_a_webhooks_repeat_after_a_crash_has_the_same_id(rig, webhook):
    webhook.answers.append(TransportError("No answer within 30 s"))
    async with run(rig, HOOK):
        await rig.say("Help")
        rig.crash()
    for _ in range(2):
        async with run(rig, HOOK):
            await trio.sleep(600)
    (_, first), (_, second) = webhook.calls
    assert first == second


async def test_a_real_server_gets_json(tmp_path, logs):
    posts, received = trio.open_memory_channel(1)

    async def app(scope, receive, send):
        body = json.loads((await receive())["body"])
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})
        await posts.send((scope["method"], scope["query_string"], dict(scope["headers"]), body))

    rig = Rig(tmp_path)
    async with serve(app) as url, run(rig, HOOK, url=f"{url}/hook?key=hush"):
        await rig.say("Help")
        with trio.fail_after(30):
            method, query, headers, body = await received.receive()
    assert (method, query, headers[b"content-type"]) == ("POST", b"key=hush", b"application/json")
    assert body.keys() == {"id", "text"}
    assert body["text"].startswith('"ann" on shop needs you: handoff')
    assert "hush" not in repr(logs)


@pytest.mark.parametrize(
    ("target", "url", "cause"),
    [
        (Notify(), HOOK_URL, "Give either"),
        (Notify(account="shop"), HOOK_URL, "Give either"),
        (Notify(account="shop", conversation="1", webhook_env="HOOK"), HOOK_URL, "Give either"),
        (Notify(account="shoop", conversation="1"), HOOK_URL, "Did you mean 'shop'?"),
        (CHAT, HOOK_URL, "An earlier target is the same"),
        (HOOK, "", "HOOK is not set"),
        (HOOK, "ftp://127.0.0.1/hush", "HOOK should hold an http(s) URL"),
        (Notify(webhook_env=HOOK_URL), HOOK_URL, "not its value"),
    ],
)
async def test_a_target_that_cannot_work_stops_the_start(rig, target, url, cause):
    with pytest.raises(TrilogueError) as caught:
        async with run(rig, CHAT, target, url=url):
            pass
    assert caught.value.code == Code.CONFIG_INVALID
    assert "notify 2: " in caught.value.message
    assert cause in caught.value.message
    assert "hush" not in caught.value.message
