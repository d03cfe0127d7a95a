"""Telegram's webhook: reading pushes, and choosing between it and polling."""

import contextlib
import json

import attrs
import pytest

from tests.fakes.telegram import ANN, BOT, GROUP
from tests.transports import telegram_support as support
from tests.transports.support import EVERYTHING, Inbox, listening, until
from trilogue import Account, Preset, Route, TrilogueError, open_runtime
from trilogue.domain.secrets import Secrets
from trilogue.testing import ScriptedModel, send
from trilogue.transports import Identity, Move, Secret, TransportError, polling
from trilogue.transports.registry import read_options
from trilogue.transports.telegram import TelegramTransport
from trilogue.transports.webhook import BadSignature, Hook, Malformed, Push, Receiver

api, url, connection = support.api, support.url, support.connection

TRANSPORT = TelegramTransport()
US = Identity(str(BOT["id"]), handles=(BOT["username"],))
NOBODY = Identity("")
PUSHED = attrs.evolve(EVERYTHING, pushed=True)
OURS, THEIRS = "https://bots.example/inbound/shop", "https://other.example/hook"
HOOKED = {"webhook_url": OURS, "webhook_secret_env": "HOOK"}


class StreamInbox(Inbox):
    def cursor(self, stream=""):
        cursors = [p.cursor for p in self.pages if p.stream == stream and p.cursor is not None]
        return cursors[-1] if cursors else None


def read(update, identity=US, now=2000):
    receiver = Receiver(identity=identity, source="a-label", address=TRANSPORT.address)
    return TRANSPORT.dialect.read(Push(body=json.dumps(update).encode(), now=now), receiver)


def methods(api):
    return [method for method, _ in api.calls]


@pytest.fixture
def account(api, url, monkeypatch):
    """Opens a connection from an account's options, as the config gives them."""
    monkeypatch.setattr(polling, "_CHECK_INTERVAL", 0.01)

    @contextlib.asynccontextmanager
    async def open_account(**options):
        secrets = Secrets({"TOKEN": api.token, "HOOK": "hook-secret", "ODD": "hook secret!"})
        options = read_options(
            TRANSPORT, {"token_env": "TOKEN", "base_url": url} | options, secrets
        )
        async with contextlib.aclosing(TRANSPORT.connect(options)) as connection:
            await connection.identify()
            yield connection

    return open_account


@pytest.mark.parametrize("given", [None, "", "hook-secre", "hook-secret2", "høok"])
def test_a_push_must_carry_the_secret(given):
    hook, header = Hook(Secret("hook-secret")), "x-telegram-bot-api-secret-token"
    TRANSPORT.dialect.verify(Push(headers={header: "hook-secret"}, now=0), hook)
    with pytest.raises(BadSignature):
        TRANSPORT.dialect.verify(
            Push(headers={} if given is None else {header: given}, now=0), hook
        )


@pytest.mark.parametrize("identity", [US, NOBODY])
def test_a_minimal_push_is_a_direct_message(identity):
    [page] = read({"message": {"message_id": 1, "chat": {"id": 5}, "text": "hi"}}, identity)
    [m] = page.messages
    assert (m.conversation, m.kind, m.id, m.sender_id, m.text) == ("5", "direct", "1", "5", "hi")
    assert (m.occurred_at, m.mentioned, m.passive, page.cursor) == (2000, False, False, None)


def test_pushes_with_no_id_are_not_taken_for_repeats():
    update = {"message": {"chat": {"id": 5}, "text": "hi"}}
    assert read(update, now=1.5)[0].messages[0].id != read(update, now=1.75)[0].messages[0].id


@pytest.mark.parametrize(("identity", "mentioned"), [(US, True), (NOBODY, False)])
def test_only_an_account_that_knows_its_name_is_mentioned(identity, mentioned):
    entities = [{"type": "mention", "offset": 0, "length": 9}, {"type": "text_mention"}]
    message = {"message_id": 1, "chat": GROUP, "text": "@shop_bot", "entities": entities}
    assert read({"message": message}, identity)[0].messages[0].mentioned is mentioned


@pytest.mark.parametrize(
    "notice",
    [
        {"chat": {"id": -9}, "migrate_to_chat_id": -10077},
        {"chat": {"id": -10077}, "migrate_from_chat_id": -9},
    ],
)
def test_either_notice_moves_a_group(notice):
    assert read({"message": {"message_id": 1} | notice})[0].moves == [Move("-9", "-10077")]


def test_an_edit_gives_no_page_and_what_is_no_update_is_malformed():
    assert read({"edited_message": {"message_id": 1, "chat": {"id": 5}, "text": "hi"}}) == []
    assert read({}) == []
    with pytest.raises(Malformed):
        read([])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"webhook_url": OURS}, "webhook_secret_env"),
        (HOOKED | {"webhook_url": "http://bots.example/a"}, "'webhook_url'.*https"),
        (HOOKED | {"webhook_secret_env": "ODD"}, "letters, digits"),
    ],
)
async def test_options_that_cannot_work_are_refused(account, options, cause):
    with pytest.raises(TrilogueError, match=cause):
        async with account(**options):
            pass


async def test_an_account_registers_its_webhook_and_keeps_what_is_waiting(api, account):
    api.say(ANN, "Hello")
    async with account(**HOOKED) as connection, listening(connection, StreamInbox()) as inbox:
        assert connection.traits.hook.secret.reveal() == "hook-secret"
        await until(lambda: methods(api).count("getWebhookInfo") > 1)
    assert (api.webhook, api.webhook_secret, len(api.unconfirmed)) == (OURS, "hook-secret", 1)
    assert "getUpdates" not in methods(api)
    assert OURS not in repr(inbox.pages)


async def test_without_the_option_its_webhook_is_removed_and_it_polls_again(api, account):
    async with account(**HOOKED) as connection, listening(connection, StreamInbox()) as inbox:
        api.say(ANN, "Hello")
    async with account() as connection:
        async with listening(connection, inbox):
            await inbox.heard("Hello")
        api.webhook = OURS  # Someone else's doing, this time.
        with pytest.raises(TransportError, match="deleteWebhook"):
            await connection.listen(EVERYTHING, inbox)


async def test_a_webhook_that_another_program_took_over_is_left_alone(api, account):
    async with account(**HOOKED) as connection:
        async with listening(connection, StreamInbox()) as inbox:
            pass
        api.webhook = THEIRS
        with pytest.raises(TransportError, match="elsewhere"):
            await connection.listen(EVERYTHING, inbox)
    async with account() as connection:
        with pytest.raises(TransportError, match="has a webhook"):
            await connection.listen(EVERYTHING, inbox)
    assert api.webhook == THEIRS


@pytest.mark.parametrize(
    ("options", "plan"), [({}, PUSHED), ({"webhook_secret_env": "HOOK"}, EVERYTHING)]
)
async def test_with_an_endpoint_it_polls_only_while_there_is_no_webhook(
    api, account, options, plan
):
    async with account(**options) as connection, listening(connection, plan=plan) as inbox:
        api.say(ANN, "Polled")
        await until(lambda: not api.unconfirmed)
        await connection.set_webhook(OURS, Secret("hook-secret"))
        await until(lambda: methods(api).count("getWebhookInfo") > 2)
        api.say(ANN, "Waiting")
        assert methods(api)[-2:] == ["getWebhookInfo"] * 2
        api.webhook = None
        await inbox.heard("Waiting")


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("Wrong response from the webhook: 401 Unauthorized", "HTTP 401: its secret"),
        ("Wrong response from the webhook: 404 Not Found", "HTTP 404: its URL"),
        ("Wrong response from the webhook: 502 Bad Gateway", "HTTP 502"),
        ("Connection refused", "cannot reach"),
    ],
)
async def test_failing_pushes_are_a_passing_fault(api, connection, description, cause):
    api.webhook = OURS
    api.say(ANN, "Hello")
    api.fail_delivery(description)
    inbox = Inbox()
    with pytest.raises(TransportError, match=cause) as caught:
        await connection.listen(PUSHED, inbox)
    assert (type(caught.value), inbox.pages) == (TransportError, [])
    assert description not in str(caught.value)
    assert await connection.diagnose() == [str(caught.value)]


@pytest.mark.parametrize(("ago", "waiting"), [(3600, 1), (5, 0)])
async def test_a_failure_that_has_passed_is_no_fault(api, connection, ago, waiting):
    api.webhook, api.unconfirmed = OURS, [{"update_id": 1}] * waiting
    api.fail_delivery("Connection refused", ago=ago)
    async with listening(connection, plan=PUSHED):
        assert await connection.diagnose() == []


@pytest.mark.parametrize(
    ("address", "secret", "cause"),
    [("https://bots.example:8080/a", "secret", "port 443"), (OURS, "a b", "letters, digits")],
)
async def test_a_webhook_that_telegram_refuses_says_why(api, connection, address, secret, cause):
    with pytest.raises(TransportError, match=cause):
        await connection.set_webhook(address, Secret(secret))
    assert api.webhook is None


async def test_an_account_with_a_webhook_can_be_rehearsed_without_its_secrets(tmp_path):
    hook = {"webhook_url": "https://shop.example/inbound/shop", "webhook_secret_env": "UNSET_HOOK"}
    accounts = {"shop": Account("telegram", token_env="UNSET_TOKEN", **hook)}
    settings = {
        "presets": {"support": Preset(model=ScriptedModel(lambda request: send("At nine.")))},
        "routes": [Route(account="shop", kind="direct", preset="support")],
    }
    async with open_runtime(tmp_path, accounts=accounts, offline=True, **settings) as runtime:
        started = await runtime.simulation_start(account="shop", conversation="101")
        await runtime.simulation_send(id=started.id, text="When do you open?")
        lull = await runtime.simulation_wait(id=started.id, after=1)
    assert [message.text for message in lull.messages] == ["At nine."]
