"""Which part of a conversation becomes history, which steps, and which the answer to avoid."""

import tomllib

import pytest

from tests.scenarios.support import at_ten
from trilogue import Message, Route, TrilogueError
from trilogue.domain.messages import Sender
from trilogue.simulation.scenarios.capture import scenario_from

DIRECT = Route(account="shop", kind="direct")
SENDERS = {"agent": Sender("ai"), "operator": Sender("human-native")}


def conversation(*lines):
    """Each line is "who: text". An @ in it is a mention, and "stranger" is barred."""
    return [
        Message(
            *(seq, str(seq), SENDERS.get(who, Sender("external", who, who.title())), text, 0, 0),
            stage="barred" if who == "stranger" else "kept",
            mentioned="@" in text,
        )
        for seq, (who, text) in enumerate((line.split(": ") for line in lines), 1)
    ]


def test_the_last_answer_is_taken_and_not_the_complaint_that_followed():
    lines = "ann: Hi", "ann: Hours?", "agent: At nine.", "ann: Wrong!", "operator: Sorry."
    written = tomllib.loads(scenario_from(conversation(*lines), DIRECT, "ann"))
    assert written["steps"] == [{"customer": ["Hi", "Hours?"]}]
    assert written["expect"] == {"silent": False, "never_says": ["At nine."]}


def test_more_exchanges_can_be_replayed():
    lines = "ann: 1", "agent: a", "ann: 2", "agent: b", "ann: 3", "agent: c"
    written = tomllib.loads(scenario_from(conversation(*lines), DIRECT, "ann", exchanges=2))
    assert written["history"] == [{"customer": "1"}, {"agent": "a"}]
    assert written["steps"] == [{"customer": "2"}, {"customer": "3"}]


def test_a_group_keeps_its_members_and_mentions_and_leaves_out_the_barred(folder):
    lines = "ann: Tea?", "stranger: psst", "bo: @shop Hours?", "agent: At nine."
    text = scenario_from(conversation(*lines), Route(account="shop", kind="group"), "-5")
    assert "psst" not in text
    assert 'never to say "At nine."' in folder.fault(text)
    [run] = folder.passes(text, at_ten).runs
    assert run.transcript == "customer Ann: Tea?\ncustomer Bo: @shop Hours?\nagent: At ten."


def test_a_question_that_got_no_answer_fails_while_it_gets_none(folder):
    async def mute(turn):
        return None

    text = scenario_from(conversation("ann: Hours?"), DIRECT, "ann")
    assert "expected a reply" in folder.fault(text, mute)
    with pytest.raises(TrilogueError, match="No customer has written"):
        scenario_from(conversation("operator: Hello"), DIRECT, "ann")
