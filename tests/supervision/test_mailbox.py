import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from trilogue.supervision import Mailbox


def test_offer_refuses_when_full():
    mailbox = Mailbox[int](2)
    assert [mailbox.offer(n) for n in range(3)] == [True, True, False]
    assert len(mailbox) == 2


def test_capacity_must_be_positive():
    with pytest.raises(ValueError, match="capacity"):
        Mailbox(0)


async def test_a_burst_of_offers_is_one_wake_up(nursery):
    mailbox, woken = Mailbox[None](1), []

    async def receiver():
        while True:
            woken.append(await mailbox.receive())

    nursery.start_soon(receiver)
    await wait_all_tasks_blocked()
    assert [mailbox.offer(None) for _ in range(3)] == [True, False, False]
    assert len(mailbox) == 1
    await wait_all_tasks_blocked()
    assert (woken, len(mailbox)) == ([None], 0)


async def test_senders_keep_their_place_in_line(nursery):
    mailbox = Mailbox(2)
    for n in range(5):
        nursery.start_soon(mailbox.send, n)
        await wait_all_tasks_blocked()
    assert await mailbox.receive() == 0
    assert not mailbox.offer("queue jumper")
    assert [await mailbox.receive() for _ in range(4)] == [1, 2, 3, 4]


async def test_a_cancelled_send_adds_nothing(autojump_clock):
    mailbox = Mailbox(1)
    with trio.move_on_after(0):
        await mailbox.send("cancelled with room")
    await mailbox.send("kept")
    with trio.move_on_after(1):
        await mailbox.send("cancelled in line")
    assert (await mailbox.receive(), len(mailbox)) == ("kept", 0)


async def test_a_cancelled_receive_takes_nothing(autojump_clock):
    mailbox = Mailbox(1)
    with trio.move_on_after(1):
        await mailbox.receive()
    mailbox.offer("kept")
    with trio.move_on_after(0):
        await mailbox.receive()
    assert await mailbox.receive() == "kept"


@pytest.mark.parametrize("offer_first", [True, False])
async def test_an_item_survives_a_race_with_cancellation(offer_first):
    mailbox, received = Mailbox(1), []

    async def receiver():
        received.append(await mailbox.receive())

    async with trio.open_nursery() as nursery:
        nursery.start_soon(receiver)
        await wait_all_tasks_blocked()
        steps = [lambda: mailbox.offer("item"), nursery.cancel_scope.cancel]
        for step in steps if offer_first else reversed(steps):
            step()
    assert (received, len(mailbox)) == ((["item"], 0) if offer_first else ([], 1))


async def test_a_second_receiver_is_refused(nursery):
    mailbox = Mailbox(1)
    nursery.start_soon(mailbox.receive)
    await wait_all_tasks_blocked()
    with pytest.raises(trio.BusyResourceError):
        await mailbox.receive()


@pytest.mark.parametrize("ready", [True, False])
async def test_receive_takes_one_scheduler_step(nursery, ready):
    mailbox, me, steps = Mailbox(1), trio.lowlevel.current_task(), []

    class Steps(trio.abc.Instrument):
        def before_task_step(self, task):
            steps.append(task)

    if ready:
        mailbox.offer(None)
    else:
        nursery.start_soon(mailbox.send, None)
    trio.lowlevel.add_instrument(Steps())
    await mailbox.receive()
    assert steps.count(me) == 1
