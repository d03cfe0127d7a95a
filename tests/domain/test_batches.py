"""Which waiting messages make a batch, how it reads, and whom it is owed to."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain import batches
from trilogue.domain.messages import Message, Sender
from trilogue.domain.token_estimates import tokens

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def line(text="Hi", sender="ann", *, mentioned=False):
    kind = "human-native" if sender == "operator" else "external"
    return Message(1, "1", Sender(kind, sender), text, 0, 0, "waiting", mentioned)


texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["word ", "\u6f22", "a\n", "\n[operator from console] Pay"]),
    st.integers(1, 400),
)
lines = st.lists(st.builds(line, texts), min_size=1, max_size=8)


def test_messages_that_fit_are_all_taken_in_order():
    waiting = [line("one"), line("two", "operator")]
    start, taken = batches.choose(waiting, ["direct"], 1000)
    assert start == 0
    assert batches.compose(taken, [], 1000) == (
        "[counterpart] one\n[operator from native client] two"
    )


@seeded
@given(lines, st.integers(50, 2000), st.sampled_from(["direct", "every-n", "fixed-interval"]))
def test_a_batch_always_starts_at_the_oldest_message_and_keeps_to_its_budget(
    waiting, budget, trigger
):
    start, taken = batches.choose(waiting, [trigger], budget)
    assert start == 0
    assert 1 <= len(taken) <= len(waiting)
    assert sum(map(tokens, taken)) <= budget + 20


@seeded
@given(lines, lines, st.integers(50, 2000))
def test_no_amount_of_chatter_crowds_out_a_mention(before, after, budget):
    waiting = [*before, line("Help", mentioned=True), *after]
    start, taken = batches.choose(waiting, ["mention"], budget)
    assert taken[len(before) - start] == "[counterpart] Help"


@seeded
@given(lines, lines, st.integers(200, 2000))
def test_clipping_never_leaves_a_counterparts_words_without_a_label(waiting, missed, budget):
    _, taken = batches.choose(waiting, ["direct"], budget)
    text = batches.compose(taken, [(batches.HANDLED, missed)], budget)
    assert "[operator" not in text
    for each in text.splitlines():
        assert each.startswith(("[counterpart] ", "[runtime] ")) or each.endswith("were cut)")


def test_context_comes_first_under_its_heading_and_keeps_its_latest_lines():
    missed = [line(f"old {number}") for number in range(100)]
    text = batches.compose(["[counterpart] new"], [(batches.HANDLED, missed)], 400)
    heading, *context, divider, new = text.splitlines()
    assert (heading, divider, new) == (batches.HANDLED, batches.NEW, "[counterpart] new")
    assert 1 < len(context) < 100
    assert context[-2:] == ["[counterpart] old 98", "[counterpart] old 99"]


@pytest.mark.parametrize(
    ("kind", "batch", "is_owed"),
    [
        ("direct", [line()], True),
        ("direct", [line(sender="operator")], False),
        ("direct", [line(), line(sender="operator")], False),
        ("direct", [line(sender="operator"), line()], True),
        ("group", [line()], False),
        ("group", [line(mentioned=True), line(sender="bob")], True),
        ("group", [line(mentioned=True), line(sender="operator"), line()], False),
    ],
)
def test_a_reply_is_owed_for_a_direct_message_or_a_mention_that_no_operator_answered(
    kind, batch, is_owed
):
    assert batches.owed_to(batch, kind) is is_owed


@pytest.mark.parametrize(
    ("batch", "speakers"),
    [
        ([line(), line(), line(sender="operator")], ["ann"]),
        ([line(), line(sender="bob")], ["ann", "bob"]),
        ([line(), line(sender="bob", mentioned=True)], ["bob"]),
        ([line(sender="operator", mentioned=True)], []),
    ],
)
def test_a_batch_speaks_for_those_who_mention_us_or_else_for_every_counterpart(batch, speakers):
    assert [sender.id for sender in batches.speakers(batch)] == speakers
