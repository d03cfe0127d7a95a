"""Nothing acknowledged is lost, and nothing is heard twice."""

import pytest

from trilogue.transports import Page

from .adapter import WebhookAdapter
from .trial import Trial, check, done


class _NotStored(Exception):
    pass


class Receiving:
    @check
    async def test_a_message_is_answered(self, trial: Trial) -> None:
        await trial.converse("Hello")
        await trial.converse("Goodbye")
        assert trial.adapter.received() == ["re: Hello", "re: Goodbye"]
        # An echo that passed for a person would wake the agent.
        heard = [(message.sender.kind, message.text) for message in trial.heard]
        assert heard == [("external", "Hello"), ("external", "Goodbye")]
        assert all(abs(m.occurred_at - m.received_at) < 600 for m in trial.heard), "Not in seconds"

    @check
    async def test_a_repeat_is_heard_once_and_an_equal_text_twice(self, trial: Trial) -> None:
        trial.need("repeats")
        message = trial.adapter.compose("Hello")
        await done(trial.adapter.deliver(message))
        await trial.answered("Hello")
        await done(trial.adapter.deliver(message))
        await trial.converse("Goodbye")
        assert trial.texts == ["Hello", "Goodbye"]
        await trial.say("Hello")
        await trial.until("a new message with an old text", lambda: trial.texts.count("Hello") == 2)

    @check
    async def test_a_message_that_was_overtaken_is_answered(self, trial: Trial) -> None:
        trial.need("reordering")
        first = trial.adapter.compose("First")
        await trial.converse("Second")
        await done(trial.adapter.deliver(first))
        await trial.answered("First")
        assert trial.texts == ["Second", "First"]

    @check
    async def test_a_page_that_was_not_stored_is_not_acknowledged(self, trial: Trial) -> None:
        trial.need("redelivery")
        if isinstance(trial.adapter, WebhookAdapter):
            pytest.skip("A push is acknowledged by its status, which another check covers")
        failed: list[Page] = []

        async def fail_once(page: Page) -> None:
            if not failed and any(message.text == "Precious" for message in page.messages):
                failed.append(page)
                await trial.rest()  # An acknowledgement that is on its way gets there.
                raise _NotStored

        trial.tap.before_store = fail_once
        await trial.converse("Precious")
        assert failed
        assert trial.texts == ["Precious"]

    @check
    async def test_a_message_sent_while_nobody_listens_is_answered(self, trial: Trial) -> None:
        trial.need("redelivery")
        if isinstance(trial.adapter, WebhookAdapter):
            pytest.skip("Pushing again is up to the platform")
        await trial.converse("Before")
        await trial.set_connected(False)
        await trial.say("Meanwhile")
        await trial.set_connected(True)
        await trial.answered("Meanwhile")
        assert trial.texts == ["Before", "Meanwhile"]

    @check
    async def test_a_dropped_connection_is_made_again(self, trial: Trial) -> None:
        trial.need("connections")
        await trial.converse("Before")
        await trial.rest()
        await done(trial.adapter.drop())
        await _hears_again(trial)
        await trial.converse("Later")

    @check
    async def test_a_half_open_connection_is_noticed(self, trial: Trial) -> None:
        trial.need("connections")
        if isinstance(trial.adapter, WebhookAdapter):
            pytest.skip("No connection is kept open for pushes")
        await trial.converse("Before")
        await trial.rest()
        await done(trial.adapter.hang())
        await _hears_again(trial)


async def _hears_again(trial: Trial) -> None:
    if "redelivery" in trial.adapter.lacks:  # What is said before it is back is lost by nature.
        await trial.let_pass(180)
    trial.answers["After"] = None
    await trial.say("After")
    await trial.until("the listener to recover", lambda: "After" in trial.texts)
    assert trial.texts == ["Before", "After"]
