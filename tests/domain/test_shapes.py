"""Untrusted mappings become records, or one sentence that names the key at fault."""

import contextlib
import math

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue import Route, Subscription, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.shapes import build, duration, storable

DIRECT = {"account": "shop", "kind": "direct"}


def test_given_values_are_converted_and_the_rest_take_their_defaults():
    route = build(Route, DIRECT | {"target": -100, "debounce": "500ms", "allow_from": [7, "ann"]})
    assert (route.target, route.debounce, route.allow_from) == ("-100", 0.5, ("7", "ann"))
    assert (route.workspace, route.enabled) == ("default", True)


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        ({"kind": "direct"}, "'account' is missing"),
        (DIRECT | {"mentions": True}, "Unknown key 'mentions'. Did you mean 'mention'"),
        (DIRECT | {"zzz": 1}, "Known: account, allow_from"),
        (DIRECT | {"kind": "dm"}, "'kind': expected 'direct' or 'group'"),
        (DIRECT | {"account": ""}, "'account'"),
        (DIRECT | {"enabled": "false"}, "'enabled': expected bool"),
        (DIRECT | {"every_n": True}, "'every_n'"),
        (DIRECT | {"interval": True}, "'interval'"),
        (DIRECT | {"interval": 10**400}, "'interval'"),
        (DIRECT | {"debounce": "soon"}, "'debounce'.*'30s'"),
        (DIRECT | {"allow_from": "ann"}, "'allow_from'"),
    ],
)
def test_a_bad_mapping_is_refused_by_key(data, sentence):
    with pytest.raises(TrilogueError, match=sentence) as raised:
        build(Route, data)
    assert raised.value.code == "IM_INVALID"


@pytest.mark.parametrize(
    ("record", "data", "choices"),
    [
        (Subscription, {"types": ["mesage"]}, "'types': expected .*'message' or"),
        (OPERATIONS["inbox_list"].request, {"kind": ["news"]}, "'kind': expected 'report' or"),
        (OPERATIONS["agent_start"].request, {"effort": "hard"}, "'effort': expected 'low' or"),
    ],
)
def test_a_wrong_choice_is_told_the_right_ones(record, data, choices):
    with pytest.raises(TrilogueError, match=choices):
        build(record, data)


@pytest.mark.parametrize("data", [{"k" * 100_000: 1}, {"debounce": "9" * 100_000}], ids=["k", "v"])
def test_an_error_does_not_repeat_huge_input(data):
    with pytest.raises(TrilogueError) as raised:
        build(Route, DIRECT | data)
    assert len(str(raised.value)) < 500


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(sorted(attrs.fields_dict(Route))), SCALARS | st.lists(SCALARS, max_size=2))
def test_any_value_gives_a_record_or_our_own_error(key, value):
    with contextlib.suppress(TrilogueError):
        assert isinstance(build(Route, DIRECT | {key: value}), Route)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (2, 2),
        ("250ms", 0.25),
        ("1.5s", 1.5),
        ("30 Minutes", 1800),
        ("1h 30m", 5400),
        ("2d", 172800),
    ],
)
def test_a_duration_is_seconds_or_text_with_units(value, seconds):
    assert duration(value) == seconds


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "", "0s", "-5s", "5", "5x", "1h 5"])
def test_anything_else_is_not_a_duration(value):
    with pytest.raises(ValueError, match="positive duration"):
        duration(value)


def test_storable_text_differs_only_in_lone_surrogates():
    assert storable("naïve 退款 🙂\x00") == "naïve 退款 🙂\x00"
    assert storable("é\ud83db") == "é?b"
