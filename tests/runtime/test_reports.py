"""What a platform says of a send later, in whatever order that comes."""

import itertools

import pytest
import trio

from tests.rig import Platform, settle
from tests.runtime.probes import senders
from tests.runtime.scripts import Gate
from trilogue import Account
from trilogue.domain.messages import Report
from trilogue.transports import Page, Sent, Unknown

LOST = "The phone is off"


class Reporting(Platform):
    """Each send arrives, and its answer waits until the test gives it."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._gate, self._outcome = Gate(), None

    async def listen(self, plan, inbox):
        self._inbox = inbox
        await super().listen(plan, inbox)

    async def send(self, message, authorize):
        await self.accept(message, authorize)
        await self._gate.wait()
        return self._outcome

    async def answer(self, outcome):
        gate, self._gate, self._outcome = self._gate, Gate(), outcome
        await gate.open()

    async def report(self, failure=None, key=None, part=0):
        key = self.sent[part].key if key is None else key
        report = Report(conversation="ann", message_id=f"p{part}", failure=failure, key=key)
        await self._inbox.store(Page(reports=[report]))
        await settle()


@pytest.fixture
def chat(rig):
    rig.platform = Reporting()
    return rig.platform


def orders(*events):
    return ["-".join(order) for order in itertools.permutations(events)]


@pytest.mark.parametrize(
    "order",
    [
        order
        for answer in ("answer", "doubt")
        for reports in (["left", "read"], ["failed"], ["left", "failed"])
        for order in orders(answer, *reports)
    ],
)
async def test_every_order_ends_the_same(rig, chat, order):
    events = {
        "answer": lambda: chat.answer(Sent("p0")),
        "doubt": lambda: chat.answer(Unknown("No answer")),
        "left": chat.report,
        "read": chat.report,
        "failed": lambda: chat.report(LOST),
    }
    async with rig.run():
        await rig.say("Hi")
        for event in order.split("-"):
            await events[event]()
        await trio.sleep(600)
        if "failed" in order:
            assert await rig.outbox() == [("re: Hi", "confirmed-failed", LOST)]
            assert await rig.flags() == ["send-failed"]
        else:
            assert (await rig.outbox(), await rig.flags()) == ([("re: Hi", "sent", None)], [])
            assert await senders(rig) == [("external", "Hi"), ("ai", "re: Hi")]
        assert rig.received() == ["re: Hi"]
        await rig.say("More")
        await chat.answer(Sent("p1"))
        assert (await rig.outbox())[-1] == ("re: More", "sent", None)


async def test_a_report_settles_a_send_that_a_crash_left_in_doubt(rig, chat):
    async with rig.run():
        await rig.say("Hi")
        rig.crash()
    async with rig.run():
        assert await rig.flags() == ["send-unknown"]
        await chat.report()
        assert (await rig.outbox(), await rig.flags()) == ([("re: Hi", "sent", None)], [])


async def test_a_failure_without_a_key_finds_its_reply_by_id_and_is_flagged_once(rig, chat):
    async with rig.run():
        await rig.say("Hi")
        await chat.answer(Sent("p0"))
        await chat.report(LOST, key="")
        assert await rig.flags() == ["send-failed"]
        await rig.call("handling_resolve")
        await chat.report(LOST, key="")
        assert await rig.flags() == []


@pytest.mark.parametrize("key", ["1.0.0", "1", "9" * 30, "nonsense", "²"])
async def test_a_report_of_someone_elses_send_changes_nothing(rig, chat, key):
    async with rig.run():
        await rig.say("Hi")
        await chat.answer(Unknown("No answer"))
        for failure in None, LOST:
            await chat.report(failure, key=key)
        assert await rig.outbox() == [("re: Hi", "result-unknown", "No answer")]


async def test_one_account_cannot_report_on_anothers_send(rig, chat):
    other = Reporting("spare")
    accounts = {"shop": Account("memory"), "desk": Account("spare", observe=True)}
    async with rig.run(accounts=accounts, transports=[chat, other]):
        await rig.say("Hi")
        await chat.answer(Sent("p0"))
        await other.report(LOST, key=chat.sent[0].key)
        assert await rig.outbox() == [("re: Hi", "sent", None)]


@pytest.mark.parametrize("second", [Sent("p1"), Unknown("No answer")])
@pytest.mark.parametrize("is_early", [True, False])
async def test_a_failed_part_ends_a_long_reply(rig, is_early, second):
    chat = rig.platform = Reporting(max_length=10)
    async with rig.run():
        await rig.say("first second third")
        await chat.answer(Sent("p0"))
        if is_early:
            await chat.report(LOST)
        await chat.answer(second)
        if not is_early:
            await chat.report(LOST)
        await chat.answer(Sent("p2"))
        await trio.sleep(600)
        assert await rig.outbox() == [("re: first second third", "confirmed-failed", LOST)]
        assert await rig.flags() == ["send-failed"]
        assert len(rig.received()) == (3 if second == Sent("p1") and not is_early else 2)


@pytest.mark.parametrize(
    ("answer", "state", "flags"), [("p0", "confirmed-failed", ["send-failed"]), ("p9", "sent", [])]
)
async def test_a_failure_without_a_key_waits_for_the_sends_answer(rig, chat, answer, state, flags):
    async with rig.run():
        await rig.say("Hi")
        await chat.report(LOST, key="")
        await chat.answer(Sent(answer))
        [(_, found, _)] = await rig.outbox()
        assert (found, await rig.flags()) == (state, flags)


@pytest.mark.parametrize("key", [None, ""])
@pytest.mark.parametrize(
    "order", [*orders("failed", "answer"), *orders("failed", "doubt", "delivered")]
)
async def test_a_part_that_arrives_is_in_history_though_an_earlier_one_failed(rig, order, key):
    chat = rig.platform = Reporting(max_length=10)
    events = {
        "failed": lambda: chat.report(LOST, key),
        "answer": lambda: chat.answer(Sent("p1")),
        "doubt": lambda: chat.answer(Unknown("No answer")),
        "delivered": lambda: chat.report(part=1),
    }
    async with rig.run():
        await rig.say("first second")
        await chat.answer(Sent("p0"))
        for event in order.split("-"):
            await events[event]()
        assert [message.text for message in await rig.history()][1:] == rig.received()
        assert await rig.outbox() == [("re: first second", "confirmed-failed", LOST)]
        assert await rig.flags() == ["send-failed"]


async def test_a_part_stays_in_flight_though_an_earlier_one_failed(rig):
    chat = rig.platform = Reporting(max_length=10)
    async with rig.run():
        await rig.say("first second")
        await chat.answer(Sent("p0"))
        await chat.report(LOST)
        await rig.operator_types("second", id="p1")
        assert len((await rig.call("handling_set", paused=True)).in_flight) == 1
        await chat.answer(Sent("p1"))
        assert (await senders(rig))[-1] == ("ai", "second")


async def test_a_failure_that_waits_for_the_next_part_outlives_a_crash(rig):
    chat = rig.platform = Reporting(max_length=10)
    async with rig.run():
        await rig.say("first second")
        await chat.answer(Sent("p0"))
        await chat.report(LOST)
        rig.crash()
    async with rig.run():
        assert await rig.outbox() == [("re: first second", "confirmed-failed", LOST)]
        assert await rig.flags() == ["send-failed"]


async def test_no_part_leaves_after_a_failure_that_waited_for_a_report(rig):
    chat = rig.platform = Reporting(max_length=10)
    async with rig.run():
        await rig.say("first second third")
        await chat.answer(Sent("p0"))
        await chat.report(LOST)
        await chat.report(part=1)
        await chat.answer(Sent("p1"))
        assert rig.received() == ["re: first", "second"]
        assert await rig.flags() == ["send-failed"]


@pytest.mark.parametrize("news", ["report", "echo"])
async def test_a_failure_that_waits_outlives_a_crash_after_the_last_part_is_confirmed(rig, news):
    chat = rig.platform = Reporting(max_length=10)
    async with rig.run():
        await rig.say("first second")
        await chat.answer(Sent("p0"))
        await chat.report(LOST)
        if news == "report":
            await chat.report(part=1)
        else:
            await rig.operator_types("second", echo_key=chat.sent[1].key)
        rig.crash()
    async with rig.run():
        assert await rig.outbox() == [("re: first second", "confirmed-failed", LOST)]
        assert await rig.flags() == ["send-failed"]
