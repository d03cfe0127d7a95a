"""Files through the outbox, and albums on their way in."""

import random

import pytest
import trio

from tests.rig import direct
from tests.runtime.probes import batches, refused
from tests.runtime.scripts import stall_receipt
from trilogue import Limits
from trilogue.domain.errors import Code
from trilogue.transports import Retry

LARGE = random.Random(0).randbytes(1_200_000)
FILES = [{"name": "../big.bin", "data": LARGE, "caption": "One"}, {"name": "b.txt", "data": b"2"}]


async def test_files_wait_across_a_crash_and_leave_once_after_the_text(rig):
    rig.platform.faults = [rig.platform.accept, Retry("Slow down", 60)]
    request = {"text": "Here", "attachments": FILES, "request_id": "once"}
    async with rig.run():
        assert (await rig.call("manual_send", **request)).state == "pending"
        rig.crash()
    async with rig.run():
        await trio.sleep(120)
        assert (await rig.call("manual_send", **request)).state == "sent"
        history = await rig.history()
        assert [message.text for message in history] == ["Here", "One", ""]
        assert (await rig.call("media_get", seq=history[1].seq)).data == LARGE
    assert rig.received() == ["Here", ""]
    sent = [(file.name, file.data) for file in rig.platform.files("ann")]
    assert sent == [("big.bin", LARGE), ("b.txt", b"2")]


async def test_files_in_doubt_are_sent_again_only_on_request(rig):
    stall_receipt(rig.platform)
    async with rig.run():
        await rig.call("manual_send", attachments=FILES, request_id="first")
        rig.crash()
    async with rig.run():
        await trio.sleep(120)
        assert (await rig.flags(), len(rig.platform.sent)) == (["send-unknown"], 1)
        await rig.call("manual_retry", request_id="second", retry_of="first")
    first, second = rig.platform.sent
    assert first.files == second.files


@pytest.mark.parametrize(
    ("sizes", "code"), [([6, 5], Code.TOO_LARGE), ([1] * 11, Code.TOO_LARGE), ([0], Code.INVALID)]
)
async def test_files_past_a_limit_refuse_the_whole_reply(rig, sizes, code):
    files = [{"name": "a.txt", "data": b"x" * size} for size in sizes]
    async with rig.run(limits=Limits(max_file_size=10 if len(sizes) < 11 else 100)):
        with refused(code):
            await rig.call("manual_send", text="Here", attachments=files)
        assert (await rig.outbox(), rig.platform.calls) == ([], [])


async def test_a_sent_file_is_kept_for_the_retention(rig):
    async with rig.run(routes=[], limits=Limits(retention=7200)):
        await rig.call("manual_send", attachments=FILES[:1])
        await trio.sleep(7201)
        await rig.call("manual_send", attachments=FILES[1:])
        with refused(Code.FILE_NOT_FOUND):
            await rig.call("media_get", seq=1)
        assert (await rig.call("media_get", seq=2)).data == b"2"


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_album_is_one_batch_and_later_text_waits_for_nothing(rig, restarts):
    async def arrive(*texts):
        for text in texts:
            await rig.say(text, in_album=True)
            await trio.sleep(0.4)

    if restarts:
        async with rig.run(routes=[direct()]):
            await arrive("a", "b")
            rig.crash()
    async with rig.run(routes=[direct()]):
        await arrive(*("c",) if restarts else "abc")
        await trio.sleep(1)
        await rig.say("d")
        assert await batches(rig) == [["a", "b", "c"], ["d"]]
