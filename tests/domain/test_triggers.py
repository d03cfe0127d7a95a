"""Why and when a scope's waiting messages are due."""

import attrs
import pytest
from msgspec.structs import replace

from trilogue.domain.accounts import AccountRecord, Authorization, Setup
from trilogue.domain.messages import Message, Sender
from trilogue.domain.routes import RouteRecord
from trilogue.domain.scopes import Scope
from trilogue.domain.triggers import admission_due, is_due, triggers

READY = Authorization("ready")
SHOP = AccountRecord(name="shop", platform="memory", options={}, authorization=READY, created_at=0)


def waiting(*times, kind="group", mentioned=()):
    """A scope with a message waiting from each of `times`."""
    scope = Scope(1, "shop", "chat", "", kind)
    for seq, at in enumerate(times, 1):
        message = Message(seq, "", Sender("external"), "", at, at, "waiting", at in mentioned)
        scope.start_waiting(message, at)
    return scope


def route(kind="group", **options):
    return RouteRecord(id="r", account="shop", kind=kind, **options)


def due(scope, account=SHOP, **options):
    return admission_due(scope, Setup(account, {(scope.kind, "all"): route(scope.kind, **options)}))


@pytest.mark.parametrize(
    ("scope", "now", "reasons"),
    [
        (waiting(), 999, set()),
        (waiting(100, 110), 159, set()),
        (waiting(100, 110), 160, {"fixed-interval"}),
        (waiting(100, 110, mentioned=[100]), 110, {"mention"}),
        (waiting(100, 110, 120), 120, {"every-n"}),
        (waiting(100, 110, 160, mentioned=[160]), 160, {"mention", "every-n", "fixed-interval"}),
    ],
)
def test_a_groups_triggers_are_or_combined_and_each_is_recorded(scope, now, reasons):
    options = {"mention": True, "every_n": 3, "interval": 60}
    assert set(triggers(scope, route(**options), now)) == reasons
    assert is_due(due(scope, **options), now) == bool(reasons)


def test_a_direct_message_is_due_at_once():
    scope = waiting(100, kind="direct")
    assert triggers(scope, route("direct"), 100) == ("direct",)
    assert is_due(due(scope), 100)


def test_chatter_alone_is_never_due_where_only_a_mention_counts():
    assert due(waiting(100, 110), mention=True) is None


def test_later_messages_do_not_move_the_interval():
    assert due(waiting(100), interval=60) == due(waiting(100, 130, 159), interval=60) == 160


def test_a_mention_that_was_admitted_does_not_trigger_what_came_after_it():
    scope = waiting(100, 110, mentioned=[100])
    scope.stop_waiting(1, Message(2, "", Sender("external"), "", 110, 110, "waiting"))
    assert due(scope, mention=True, interval=60) == 170


def test_debounce_follows_the_last_message_up_to_a_hard_deadline():
    assert due(waiting(100, 101, kind="direct"), debounce=2) == 103
    endless = [due(waiting(*range(100, end), kind="direct"), debounce=2) for end in (150, 200)]
    assert 102 < endless[0] == endless[1] <= 120


def test_debounce_does_not_put_off_an_interval():
    assert due(waiting(100, 159, mentioned=[159]), mention=True, interval=60, debounce=30) == 160


def test_nothing_is_due_while_the_scope_the_route_or_the_account_is_off():
    scope = waiting(100, kind="direct")
    assert due(replace(scope, paused=True)) is None
    assert due(scope, enabled=False) is None
    assert due(scope, attrs.evolve(SHOP, paused=True)) is None
    assert due(scope, attrs.evolve(SHOP, connection="disconnected")) is None
    assert due(scope, attrs.evolve(SHOP, authorization=Authorization("required"))) is None
