"""Reasoning, tool-call markup and echoed labels never reach the chat. All else does."""

import contextlib
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trilogue.domain.output import clean_reply
from trilogue.domain.shapes import duration


@pytest.mark.parametrize(
    "text",
    [
        "<think>Stall\nher.</think>\n\nHello",
        "<THINKING>Stall her.</THINKING>Hello",
        "<reasoning>One</reasoning>Hel<reasoning>two</reasoning>lo",
        "Stall her.</think>Hello",
        "Hello<think>I was cut o",
        'Hello<tool_call>{"name": "lookup"}</tool_call>',
        'Hello<function_calls><invoke name="lookup"></invoke></function_calls>',
        'Hello<function=lookup>{"order": 7}</function>',
        'Hello[TOOL_CALLS] [{"name": "lookup"}]',
        "Hello<|python_tag|>lookup(7)",
        "Hello<\uff5ctool\u2581calls\u2581begin\uff5c>lookup",
        "Hello<|im_end|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Hello",
        "<|channel|>final<|message|>Hello",
        "[counterpart Ann] Hello",
        "[operator from console]: Hello",
        "[you] [counterpart] Hello",
        "\n  [operator from native client] Hello",
        "\u00a0[counterpart] Hello",
        "<think>Hm.</think>[you] Hello",
    ],
)
def test_only_the_reply_is_left(text):
    assert clean_reply(text) == "Hello"


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "im_send_message", "arguments": {"text": "Hello"}}',
        '```json\n[{"name": "im_handoff", "arguments": {}}]\n```',
    ],
)
def test_a_tool_call_written_as_text_leaves_nothing(text):
    assert clean_reply(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        "I think 2 < 3 and 5 > 4.",
        "Use <b>bold</b> or <br>.",
        "#include <functional>",
        "Put it in `<thinking>` tags, and close with `</thinking>` after it.",
        "Declare it as Array<Function> and pass it in.",
        "See [the guide](page) and [1].",
        "[Counterparty risk](page) is explained there.",
        '{"name": "Ann", "order": 7}',
        "One\n\n  two\n- three",
    ],
)
def test_ordinary_text_is_left_as_written(text):
    assert clean_reply(text) == text


MARKUP = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|im_end|>", "[counterpart] "]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*MARKUP, "Hello", " ", "\n"]), max_size=10).map("".join))
def test_no_arrangement_of_markup_leaves_a_tag_or_a_leading_label(text):
    cleaned = clean_reply(text)
    assert "<" not in cleaned
    assert not cleaned.startswith("[counterpart]")


def test_removing_markup_does_not_assemble_more():
    assert clean_reply("Hello<tool_<|im_end|>call>lookup") == "Hello"


def seconds(function, text):
    started = time.thread_time()
    with contextlib.suppress(ValueError):
        function(text)
    return time.thread_time() - started


@pytest.mark.parametrize(
    "unit",
    [
        *("<", "<think", "<think ", "<think>", "</think", "<a:", "<|", "<|a", "<invoke a"),
        *("<|channel|>analysis", "<|channel|>", "[", "[you]", "[you] ", "[counterpart "),
        *(" ", "\n", " \n", "\t", "`", "a", "{ "),
    ],
)
@pytest.mark.parametrize("opening", ["", "```", "<think>"])
def test_hostile_text_is_cleaned_in_linear_time(opening, unit):
    short, long = (f"{opening}{unit * (size // len(unit))}[<" for size in (2000, 32_000))
    assert seconds(clean_reply, long) < 64 * seconds(clean_reply, short) + 0.05


@pytest.mark.parametrize("unit", ["1", "1.", "1s", "1 ", "s"])
def test_a_hostile_duration_is_refused_at_once(unit):
    assert seconds(duration, unit * 100_000 + "!") < 0.1
