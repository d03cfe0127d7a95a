"""Every move of an outbox row, and what makes an automated reply void."""

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain import outbox
from trilogue.domain.accounts import AccountRecord, Authorization, Setup
from trilogue.domain.outbox import Fence, Reason, Reply, Withheld
from trilogue.domain.routes import RouteRecord
from trilogue.domain.scopes import Scope
from trilogue.domain.sends import Refused, Retry, Sent, Unknown

PAUSED = Withheld(Reason.HANDLING_PAUSED)


def after(*outcomes, parts=("a",), dedup_domain=None):
    reply = Reply(1, "request", "session", "".join(parts), parts, None, None)
    for outcome in outcomes:
        outbox.begin(reply, dedup_domain)
        outbox.settle(reply, outcome)
    return reply


@pytest.mark.parametrize(
    ("outcome", "state", "flag"),
    [
        (Sent("1"), "sent", None),
        (Retry("busy"), "pending", None),
        (Refused("gone"), "confirmed-failed", "send-failed"),
        (Unknown("silence"), "result-unknown", "send-unknown"),
        (Withheld(Reason.EXPIRED), "pre-send-failed", "send-failed"),
        (Withheld(Reason.ROUTE_CHANGED), "pre-send-failed", "send-failed"),
        (Withheld(Reason.OPERATOR_REPLIED), "pre-send-failed", None),
        (PAUSED, "pre-send-failed", None),
    ],
    ids=str,
)
def test_an_attempts_outcome_decides_the_state_and_the_flag(outcome, state, flag):
    reply = after(outcome)
    assert (reply.state, outbox.flag_for(reply), reply.attempts) == (state, flag, 1)


@pytest.mark.parametrize(
    ("then", "state"),
    [(Sent("1"), "sent"), (Refused("gone"), "result-unknown"), (PAUSED, "result-unknown")],
    ids=str,
)
def test_a_repeat_that_fails_does_not_prove_the_first_attempt_unsent(then, state):
    assert after(Unknown("silence"), Retry("busy"), then, dedup_domain="login").state == state


def test_the_wait_is_the_platforms_or_else_grows_to_a_cap():
    assert outbox.settle(after(), Retry("busy", delay=1000)) == 1000
    waits = [outbox.settle(after(*[Retry("busy")] * n), Retry("busy")) for n in (1, 2, 3, 50, 2000)]
    assert 0 < waits[0] < waits[1] < waits[2] < waits[3] == waits[4] <= 300


def test_a_repeat_is_safe_only_within_the_platforms_promise():
    doubtful, day = after(Unknown("silence"), dedup_domain="login"), 86400
    assert not outbox.is_too_late(doubtful, 60, day, "login")
    assert outbox.is_too_late(doubtful, 60, day, "another login")
    assert outbox.is_too_late(doubtful, outbox.DEDUP_WINDOW + 1, day, "login")
    assert not outbox.is_too_late(after(Retry("busy")), day - 1, day, None)
    assert outbox.is_too_late(after(Retry("busy")), day + 1, day, None)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([Sent("1"), Retry("r"), Unknown("u"), Refused("x"), PAUSED])),
    st.sampled_from([None, "login"]),
)
def test_a_part_that_may_have_arrived_is_repeated_only_where_that_is_harmless(outcomes, domain):
    reply, maybe_arrived, keys = after(parts=("a", "b", "c")), [], {}
    for outcome in outcomes:
        if reply.settled:
            break
        outbox.begin(reply, domain)
        part = reply.current_part
        assert keys.setdefault(part, reply.key) == reply.key
        assert domain or part not in maybe_arrived
        if isinstance(outcome, Sent | Unknown):
            maybe_arrived.append(part)
        outbox.settle(reply, outcome)
    assert maybe_arrived == sorted(maybe_arrived)
    assert len(set(keys.values())) == len(keys)
    assert (reply.state == "sent") == (len(reply.message_ids) == 3)


READY = Authorization("ready")
SHOP = AccountRecord(name="shop", platform="memory", options={}, authorization=READY, created_at=0)
ROUTE = RouteRecord(id="r", account="shop", kind="direct")


@pytest.mark.parametrize(
    ("changes", "automated", "manual"),
    [
        ({}, None, None),
        ({"route": {"revision": 3}}, None, None),
        ({"route": {"enabled": False}}, "route-changed", None),
        ({"route": {"generation": 2}}, "route-changed", None),
        ({"route": {"id": "made again"}}, "route-changed", None),
        ({"account": {"revision": 3}}, "route-changed", None),
        ({"account": {"paused": True, "revision": 2}}, "account-paused", None),
        ({"scope": {"epoch": 1, "paused": True}}, "handling-paused", None),
        ({"scope": {"epoch": 2}}, "handling-paused", None),
        ({"scope": {"operator_seq": 5}}, None, None),
        ({"scope": {"operator_seq": 6}}, "operator-replied", None),
        ({"account": {"connection": "disconnected"}}, *["account-unavailable"] * 2),
        ({"account": {"authorization": Authorization("required")}}, *["account-unavailable"] * 2),
    ],
    ids=str,
)
def test_what_voids_an_automated_reply_and_what_a_manual_one(changes, automated, manual):
    fence = Fence(Setup(SHOP, {}).generation_of(ROUTE), epoch=0, heard=5)
    route = attrs.evolve(ROUTE, **changes.get("route", {}))
    setup = Setup(attrs.evolve(SHOP, **changes.get("account", {})), {("direct", "all"): route})
    scope = Scope(1, "shop", "ann", "", "direct", **changes.get("scope", {}))
    assert outbox.void_reason(fence, scope, setup) == automated
    assert outbox.void_reason(None, scope, setup) == manual
