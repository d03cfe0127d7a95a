"""Short ways to ask a rig what happened, and to make a send misbehave."""

import contextlib

import pytest
import trio

from tests.rig import settle
from trilogue import TrilogueError
from trilogue.testing import call


def silent(request):
    return call("im_stay_silent", reason="Nothing to add.")


async def inputs(rig, conversation="ann"):
    """Each piece of chat input that any session of the conversation was given."""
    sessions = (await rig.call("generation_list", conversation)).items
    logs = [await rig.log(conversation, number) for number in range(len(sessions))]
    return [e.entry for log in logs for e in log if e.kind == "user" and e.entry["batch"]]


async def batches(rig, conversation="ann"):
    """The texts of the stored messages that each piece of chat input was made from."""
    texts = {message.seq: message.text for message in await rig.history(conversation)}
    given = await inputs(rig, conversation)
    return [[texts[seq] for seq in entry["batch"]["rows"]] for entry in given]


async def senders(rig, conversation="ann"):
    return [(message.sender.kind, message.text) for message in await rig.history(conversation)]


async def account(rig, name="shop"):
    await settle()
    [found] = [each for each in (await rig.runtime.account_list()).items if each.name == name]
    return found


async def set_account(rig, **changes):
    await rig.runtime.account_set(account="shop", **changes)
    await settle()


async def add_route(rig, **options):
    defaults = {"account": "shop", "kind": "direct", "preset": "support"}
    route = await rig.runtime.route_create(**defaults | options)
    await settle()
    return route


async def edit_route(rig, **changes):
    """Edit the first route, from its current revision."""
    route = (await rig.runtime.route_list()).items[0]
    saved = await rig.runtime.route_save(id=route.id, revision=route.revision, **changes)
    await settle()
    return saved


async def outcome_of(operation):
    """The code that an operation is refused with, or "applied"."""
    try:
        await operation
    except TrilogueError as error:
        return error.code
    return "applied"


async def together(*operations):
    """Run operations at once, and give their outcomes in order."""
    outcomes = [None] * len(operations)

    async def run(number):
        outcomes[number] = await outcome_of(operations[number])

    async with trio.open_nursery() as nursery:
        for number in range(len(operations)):
            nursery.start_soon(run, number)
    return outcomes


@contextlib.contextmanager
def refused(code, match=None):
    with pytest.raises(TrilogueError, match=match) as raised:
        yield raised
    assert raised.value.code == code


def slow_receipt(platform, seconds):
    """A fault: the platform takes the message at once, and says so only later."""

    async def send(message, authorize):
        outcome = await platform.accept(message, authorize)
        await trio.sleep(seconds)
        return outcome

    return send
