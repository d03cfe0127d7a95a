"""Long text is cut at sensible places, within the limit, and nothing but white space is lost."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain.splitting import split_text, utf16_length

FAMILY = "\U0001f468\u200d\U0001f469\u200d\U0001f467"


def utf8_length(text):
    return len(text.encode())


def test_text_that_fits_is_left_whole():
    assert split_text("  one\n\ntwo", 10) == ["  one\n\ntwo"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("aaaa bbbb c\n\nd\ne. f gggggg", "aaaa bbbb c"),
        ("aaaa bbbb cc\nd. e ffffff", "aaaa bbbb cc"),
        ("aaaa bbbb cc. d e ffffff", "aaaa bbbb cc."),
        ("aaaa bbbb cccc dddddddd", "aaaa bbbb cccc"),
        ("一二三四五六七八九十一二。一二三四五六七八九十", "一二三四五六七八九十一二。"),
        ("a\n\nbbbb cccc dddd eeeeeeee", "a\n\nbbbb cccc dddd"),
        ("a" * 30, "a" * 20),
    ],
    ids=["paragraph", "line", "sentence", "word", "cjk", "no-tiny-part", "no-break"],
)
def test_the_cut_falls_at_the_best_break_near_the_limit(text, first):
    assert split_text(text, 20)[0] == first


@pytest.mark.parametrize("unit", ["e\u0301", "\U0001f44d\U0001f3fd", FAMILY], ids=ascii)
def test_accents_and_emoji_stay_in_one_piece(unit):
    for limit in range(11, 17):
        assert {part.replace(unit, "") for part in split_text(unit * 20, limit)} == {""}


def test_the_platforms_own_measure_is_the_one_that_counts():
    assert split_text("🙂" * 5, 4, utf16_length) == ["🙂🙂", "🙂🙂", "🙂"]


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.text("ab .\n。é\u0301\u200d🙂", max_size=120),
    st.integers(4, 30),
    st.sampled_from([len, utf16_length, utf8_length]),
)
def test_parts_fit_are_not_blank_and_add_up_to_the_text(text, limit, measure):
    parts = split_text(text, limit, measure)
    assert all(part.strip() and measure(part) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())
