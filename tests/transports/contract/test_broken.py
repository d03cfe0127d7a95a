"""The suite can fail: each way of breaking a transport trips the check that is meant for it."""

import contextlib
import logging
import uuid

import attrs
import pytest
import trio

from examples import own_transport as example
from examples.own_transport import FakePigeon, PigeonConnection, PigeonTransport
from tests.transports.contract.test_telegram import Pushed
from tests.transports.support import allow
from trilogue.testing.contract import Contract
from trilogue.transports import Page, Refused, Retry, TransportError, Unauthorized
from trilogue.transports.polling import long_poll
from trilogue.transports.telegram import TelegramTransport
from trilogue.transports.telegram.connection import TelegramConnection
from trilogue.transports.telegram.dialect import TelegramDialect
from trilogue.transports.webhook import Malformed


class AcknowledgesBeforeStoring(PigeonConnection):
    async def get(self, path, **request):
        feed = await super().get(path, **request)
        if feed["messages"].elements:
            await super().get(path, params={"after": feed["cursor"].id, "wait": 0})
        return feed


class Relistening(PigeonConnection):
    """Listens with `prepare` between the platform and the inbox."""

    timeout = 30

    def prepare(self, messages):
        return messages

    async def listen(self, plan, inbox):
        async def poll(wait):
            query = {"after": inbox.cursor() or 0, "wait": wait}
            feed = await self.get("/feed", params=query, timeout=self.timeout)
            messages = [example.translate(each) for each in feed["messages"].elements]
            await inbox.store(Page(self.prepare(messages), feed["cursor"].id))
            return bool(messages)

        await long_poll(poll)


class MintsIds(Relistening):
    def prepare(self, messages):
        return [attrs.evolve(message, id=uuid.uuid4().hex) for message in messages]


class DropsLateMessages(Relistening):
    highest = 0

    def prepare(self, messages):
        fresh = [message for message in messages if int(message.id) > self.highest]
        self.highest = max([self.highest, *(int(message.id) for message in fresh)])
        return fresh


class WaitsForEver(Relistening):
    timeout = 1e9


class BlamesTheTokenForADrop(PigeonConnection):
    async def listen(self, plan, inbox):
        with contextlib.suppress(TransportError):
            await super().listen(plan, inbox)
        raise Unauthorized("Rejected")


class RetriesARevokedToken(PigeonConnection):
    async def listen(self, plan, inbox):
        with contextlib.suppress(Unauthorized):
            await super().listen(plan, inbox)


class RetriesBlindly(PigeonConnection):
    async def send(self, message, authorize):
        with contextlib.suppress(TransportError):
            return await super().send(message, authorize)
        return await super().send(message, allow)


class TakesDoubtForFailure(PigeonConnection):
    async def send(self, message, authorize):
        with contextlib.suppress(TransportError):
            return await super().send(message, authorize)
        return Retry("No answer")


class TakesSilenceForFailure(PigeonConnection):
    async def send(self, message, authorize):
        with trio.move_on_after(10):
            return await super().send(message, authorize)
        return Retry("No answer")


class AuthorizesLate(PigeonConnection):
    async def send(self, message, authorize):
        outcome = await super().send(message, allow)
        await authorize()
        return outcome


class AuthorizesEarly(PigeonConnection):
    async def send(self, message, authorize):
        await authorize()
        return await super().send(message, allow)


class IgnoresTheDelay(PigeonConnection):
    async def send(self, message, authorize):
        outcome = await super().send(message, authorize)
        return Retry(outcome.reason) if isinstance(outcome, Retry) else outcome


class RetriesARefusal(PigeonConnection):
    async def send(self, message, authorize):
        outcome = await super().send(message, authorize)
        return Retry(outcome.reason) if isinstance(outcome, Refused) else outcome


class Truncates(PigeonConnection):
    def split(self, text, markdown):
        return [text[: example.LONGEST]]


class StripsMarks(PigeonConnection):
    def split(self, text, markdown):
        return super().split(text.replace("*", ""), markdown)


class LogsTheToken(PigeonConnection):
    async def call(self, method, path, **request):
        logging.getLogger("pigeon").debug("%s with %s", path, self.options.token.reveal())
        return await super().call(method, path, **request)


class QuotesThePlatform(PigeonConnection):
    async def call(self, method, path, **request):
        response = await super().call(method, path, **request)
        if response.status == 400:
            raise TransportError(response.body.decode())
        return response


@pytest.mark.parametrize(
    ("broken", "check", "complaint"),
    [
        (AcknowledgesBeforeStoring, "a_page_that_was_not_stored", "answer to 'Precious'"),
        (MintsIds, "a_repeat_is_heard_once", "'Hello', 'Hello'"),
        (DropsLateMessages, "a_message_that_was_overtaken", "answer to 'First'"),
        (WaitsForEver, "a_half_open_connection", "listener to recover"),
        (BlamesTheTokenForADrop, "a_dropped_connection", "listener to recover"),
        (RetriesARevokedToken, "revoked_credentials_stop", "need new credentials"),
        (RetriesBlindly, "a_lost_response", "Xylophone"),
        (TakesDoubtForFailure, "a_lost_response", "Xylophone"),
        (TakesSilenceForFailure, "a_send_into_silence", "sent again"),
        (AuthorizesLate, "a_send_is_authorized_once", "before the text had left"),
        (AuthorizesLate, "a_pause_during_preparation", "Xylophone"),
        (AuthorizesEarly, "a_send_is_authorized_once", "with no connection"),
        (IgnoresTheDelay, "a_rate_limit", "platform's delay"),
        (RetriesARefusal, "a_refusal_is_final", "confirmed-failed"),
        (Truncates, "long_text", "lost or changed"),
        (StripsMarks, "text_stays_text", "--help"),
        (LogsTheToken, "no_secret", "secret is in a log"),
        (QuotesThePlatform, "no_secret", "secret is in an outcome or an exception"),
    ],
)
def test_a_broken_connection_fails(broken, check, complaint):
    expect_failure(FakePigeon, PigeonTransport, {"connect": broken}, check, complaint)


class TakesAnyToken(TelegramDialect):
    def verify(self, push, hook):
        if "x-telegram-bot-api-secret-token" not in push.headers:
            super().verify(push, hook)


class SwallowsBadJson(TelegramDialect):
    def read(self, push, receiver):
        with contextlib.suppress(Malformed):
            return super().read(push, receiver)
        return []


class FetchesAnySize(TelegramConnection):
    async def fetch(self, media, limit):
        return await super().fetch(media, 2**30)


class ShowsFilesUnasked(TelegramConnection):
    async def send(self, message, authorize):
        return await super().send(message, allow if message.files else authorize)


@pytest.mark.parametrize(
    ("broken", "check", "complaint"),
    [
        ({"dialect": TakesAnyToken()}, "a_forged_or_stale_push", "200 == 401"),
        ({"dialect": SwallowsBadJson()}, "a_malformed_push", "200 == 400"),
        ({"connect": FetchesAnySize}, "a_file_comes_in", "TooLarge"),
        ({"connect": ShowsFilesUnasked}, "a_file_goes_out", "before the file could be seen"),
    ],
)
def test_a_broken_capability_fails(broken, check, complaint):
    expect_failure(Pushed, TelegramTransport, broken, check, complaint)


def expect_failure(adapter, transport, broken, check, complaint):
    broken_transport = type("Broken", (transport,), broken)()
    suite = Contract()
    suite.adapter = type("Fake", (adapter,), {"transport": broken_transport})
    [name] = [name for name in dir(suite) if name.startswith(f"test_{check}")]
    with pytest.raises((AssertionError, pytest.fail.Exception), match=complaint):
        getattr(suite, name)()
