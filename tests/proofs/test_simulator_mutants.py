"""The simulator can fail: each of these plants a fault in the runtime, and it must be found."""

import pytest
import trio

from tests.proofs.simulator import simulate, witness
from trilogue.actors.conversation import courier
from trilogue.actors.inbound import listener, pushes
from trilogue.agents import asking
from trilogue.domain import outbox
from trilogue.domain.sends import Retry, Unknown
from trilogue.storage import database, scopes
from trilogue.storage.writes import inbox


def ack_before_the_commit(patch):
    async def store_page(store, account, page, observed, mode="route-or-spawn"):
        store.post(inbox.store_page, account, page, observed, mode)
        await trio.lowlevel.checkpoint()
        return []

    patch(listener, "store_page", store_page)
    patch(pushes, "store_page", store_page)


def synchronous_off(patch):
    def open_writer(path, vfs, open_properly=database.open_writer):
        connection = open_properly(path, vfs)
        connection.pragma("wal_checkpoint")  # Let the schema last, and so the run go on.
        connection.pragma("synchronous", "off")
        return connection

    patch(database, "open_writer", open_writer)


def no_final_authorization(patch):
    patch(courier._Attempt, "recheck", lambda attempt: None)


def blind_retry(patch):
    def settle(reply, outcome, settle_properly=outbox.settle):
        return settle_properly(reply, Retry("Again") if isinstance(outcome, Unknown) else outcome)

    patch(outbox, "settle", settle)


def no_flags(patch):
    patch(scopes, "raise_flag", lambda *_: None)


def one_model_call_at_a_time(patch):
    lock = trio.Lock()

    async def ask(*arguments, ask_properly=asking.Asker.ask):
        async with lock:
            return await ask_properly(*arguments)

    patch(asking.Asker, "ask", ask)


@pytest.mark.parametrize(
    ("mutate", "promise"),
    [
        (ack_before_the_commit, witness.NOTHING_LOST),
        (synchronous_off, witness.NOTHING_LOST),
        (blind_retry, witness.NOTHING_TWICE),
        (no_final_authorization, witness.SILENCE),
        (no_flags, witness.AN_ANSWER),
        (one_model_call_at_a_time, witness.ISOLATION),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, mutate, promise):
    mutate(monkeypatch.setattr)
    violations = (each for seed in range(100) for each in simulate(seed).violations)
    assert any(each.startswith(promise) for each in violations)
