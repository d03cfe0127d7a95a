"""The rules of routes: which are valid, which one decides, and which edits end a generation."""

import pytest

from trilogue import Route, TrilogueError
from trilogue.domain.accounts import AccountRecord, Setup
from trilogue.domain.routes import RouteRecord, revise, validate


def route(**options):
    return Route(**{"account": "shop", "kind": "direct"} | options)


def record(**options):
    return RouteRecord(**{"id": "r", "account": "shop", "kind": "group", "mention": True} | options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "42", "preset": "p", "controller": "c", "allow_from": ["*"]},
        {"kind": "group", "mention": True},
        {"kind": "group", "every_n": 1},
        {"kind": "group", "every_n": 10},
        {"kind": "group", "interval": "30s"},
    ],
    ids=str,
)
def test_a_sound_route_passes(options):
    assert validate(route(**options), batch_size=10) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mention": True}, "direct route"),
        ({"every_n": 2}, "direct route"),
        ({"interval": 5}, "direct route"),
        ({"kind": "group"}, "needs a trigger"),
        ({"kind": "group", "every_n": 0}, "from 1"),
        ({"kind": "group", "mention": True, "every_n": -1}, "from 1"),
        ({"kind": "group", "every_n": 11}, "10"),
        ({"controller": "c"}, "preset"),
        ({"preset": " "}, "preset cannot be empty"),
        ({"preset": "p", "controller": ""}, "controller cannot be empty"),
        ({"workspace": ""}, "workspace cannot be empty"),
        ({"target": " "}, "target cannot be empty"),
        ({"target": "*"}, "write 'all'"),
        ({"target": "ALL"}, "write 'all'"),
        ({"allow_from": []}, "allow_from"),
        ({"allow_from": ["7", ""]}, "allow_from"),
    ],
    ids=str,
)
def test_an_unsound_route_is_refused_with_its_cause(options, cause):
    with pytest.raises(TrilogueError, match=cause) as raised:
        validate(route(**options), batch_size=10)
    assert raised.value.code == "IM_ROUTE_INVALID"


def test_allow_from_matches_whole_ids_written_as_numbers_or_text():
    listed = route(allow_from=[12, "ann"])
    assert [listed.allows(each) for each in ("12", "ann", "1", "123", "*")] == [1, 1, 0, 0, 0]
    assert route().allows("anyone")
    assert route(allow_from=["*"]).allows("anyone")
    with pytest.raises(ValueError, match="list of ids"):
        route(allow_from="12")


def test_a_pause_on_a_human_reply_is_a_duration_or_until_resumed():
    lengths = [route(pause_on_human_reply=v).pause_on_human_reply for v in ("30m", 90, False)]
    assert lengths == [1800, 90, False]
    assert route(pause_on_human_reply="until resumed").pause_on_human_reply is True


def test_the_specific_route_decides_even_when_it_is_disabled():
    routes = [record(), record(target="on"), record(target="off", enabled=False)]
    shop = AccountRecord(name="shop", platform="memory", options={}, created_at=0)
    setup = Setup(shop, {(each.kind, each.target): each for each in routes})
    assert setup.route_for("group", "other") is routes[0]
    assert setup.route_for("group", "on") is routes[1]
    assert setup.route_for("group", "off") is None
    assert setup.route_for("direct", "on") is None


@pytest.mark.parametrize(
    ("change", "revision", "generation"),
    [
        ({"mention": True}, 1, 1),
        ({"enabled": False}, 2, 1),
        ({"allow_from": ["7"], "debounce": 1, "pause_on_human_reply": True}, 2, 1),
        ({"workspace": "sales"}, 2, 2),
        ({"preset": "p"}, 2, 2),
        ({"controller": "c"}, 2, 2),
        ({"mention": False}, 2, 2),
        ({"every_n": 3}, 2, 2),
        ({"interval": "1m"}, 2, 2),
    ],
    ids=str,
)
def test_each_real_edit_is_a_revision_and_some_are_a_generation(change, revision, generation):
    edited = revise(record(), change)
    assert (edited.revision, edited.generation) == (revision, generation)


def test_a_pause_of_one_second_and_one_until_resumed_are_different_settings():
    edited = revise(record(pause_on_human_reply="1s"), {"pause_on_human_reply": True})
    assert edited.pause_on_human_reply is True
