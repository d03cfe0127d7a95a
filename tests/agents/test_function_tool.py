import contextlib
import datetime
import decimal
import functools
import json
import socket
import threading
from typing import Annotated, Literal

import attrs
import pytest
import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Meta

from trilogue.agents.model import ToolSpec
from trilogue.agents.tools import ToolContext, ToolError
from trilogue.agents.tools.function import MAX_THREADS, argument_parser, describe, function_tool
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.messages import Chat, Sender

CONTEXT = ToolContext(Chat("memory", "shop", "direct", "42"), Sender("external", "ann"), "c1")


async def refund(
    order: Annotated[str, Meta(description="The order's number.")],
    context: ToolContext,
    count: Annotated[int, Meta(ge=1)] = 1,
    urgent: bool = False,
    reason: Literal["broken", "late"] | None = None,
):
    """Refund an order.

    Ask first.
    """
    return f"{order} for {context.sender.id}"


parse = argument_parser(refund)


def test_the_spec_is_compact_and_hides_the_context():
    properties = {
        "order": {"type": "string", "description": "The order's number."},
        "count": {"type": "integer", "minimum": 1, "default": 1},
        "urgent": {"type": "boolean", "default": False},
        "reason": {"type": "string", "enum": ["broken", "late"]},
    }
    schema = {"type": "object", "properties": properties, "required": ["order"]}
    assert describe(refund) == ToolSpec("refund", "Refund an order.\n\nAsk first.", schema)


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ('{"order": "7"}', {}),
        ('{"order": "7", "count": "3", "urgent": "true"}', {"count": 3, "urgent": True}),
        ('{"order": "7", "count": 3.0, "urgent": "False"}', {"count": 3}),
        ('{"order": 7, "count": null, "reason": null}', {}),
        (json.dumps('{"order": "7"}'), {}),
    ],
)
def test_arguments_are_read_as_small_models_write_them(text, changed):
    assert parse(text) == {"order": "7", "count": 1, "urgent": False, "reason": None} | changed


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "Missing: 'order'"),
        ('{"order": "7', "not valid JSON"),
        ('{"order": "\\ud83d"}', "not valid JSON"),
        pytest.param('{"order":' + "[" * 100_000, "not valid JSON", id="deep"),
        ('["7"]', "one JSON object"),
        ('{"ordr": "7"}', "no argument 'ordr'. Did you mean 'order'"),
        ('{"order": "7", "context": {}}', "no argument 'context'"),
        ('{"order": null}', "'order'. Expected str, got null"),
        ('{"order": "7", "count": 0}', "'count'. Expected int >= 1"),
        ('{"order": "7", "reason": "whim"}', "'reason'. Expected one of .*broken.*late"),
    ],
)
def test_a_bad_argument_tells_the_model_what_to_fix(text, advice):
    with pytest.raises(ToolError, match=advice):
        parse(text)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text("1-.etru", max_size=4)
json_values = scalars | st.lists(scalars, max_size=1)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(["order", "count", "urgent"]), json_values))
def test_any_json_gives_checked_values_or_a_tool_error(arguments):
    with contextlib.suppress(ToolError):
        parsed = parse(json.dumps({"order": "7"} | arguments))
        assert [type(value) for value in parsed.values()] == [str, int, bool, type(None)]


def test_self_is_skipped_and_empty_text_is_no_arguments():
    class Actions:
        def wait(self, minutes: "int" = 5): ...

    for method in (Actions.wait, Actions().wait):
        assert list(describe(method).parameters["properties"]) == ["minutes"]
        assert argument_parser(method)(" ") == argument_parser(method)("null") == {"minutes": 5}


async def test_the_context_is_injected_even_when_optional():
    def who(context: ToolContext | None = None):
        return context.sender.id

    assert await function_tool(refund).run('{"order": "7"}', CONTEXT) == "7 for ann"
    assert await function_tool(who).run("", CONTEXT) == "ann"
    assert describe(who).parameters["properties"] == {}


async def test_records_go_in_and_come_out_as_json():
    @attrs.frozen
    class Line:
        title: str
        price: decimal.Decimal

    def quote(lines: list[Line], day: datetime.date, tags: tuple[str, ...] = ("web",)):
        return {"first": lines[0], "year": day.year, "tags": tags}

    tool = function_tool(quote)
    assert list(tool.spec.parameters["$defs"]["Line"]["properties"]) == ["title", "price"]
    arguments = '{"lines": [{"title": "茶", "price": "1.10"}], "day": "2026-05-01"}'
    result = {"first": {"title": "茶", "price": "1.10"}, "year": 2026, "tags": ["web"]}
    assert json.loads(await tool.run(arguments, CONTEXT)) == result


async def test_what_a_partial_binds_is_out_of_the_models_reach():
    async def stock(item: str, key):
        return f"{item} {key}"

    tool = function_tool(functools.partial(stock, key="private"))
    assert "private" not in repr(tool.spec)
    assert await tool.run('{"item": "tea"}', CONTEXT) == "tea private"
    with pytest.raises(ToolError, match="no argument 'key'"):
        await tool.run('{"item": "tea", "key": "mine"}', CONTEXT)


async def test_a_plain_decorator_may_wrap_an_async_function():
    @functools.wraps(refund)
    def wrapper(**arguments):
        return refund(**arguments)

    assert await function_tool(wrapper).run('{"order": "7"}', CONTEXT) == "7 for ann"


async def test_a_blocked_function_is_abandoned_and_takes_no_shared_thread():
    entered, release, ended = trio.Event(), threading.Event(), threading.Event()
    token = trio.lowlevel.current_trio_token()

    def block():
        token.run_sync_soon(entered.set)
        release.wait(10)
        ended.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(function_tool(block).run, "", CONTEXT)
        await entered.wait()
        nursery.cancel_scope.cancel()
    assert not ended.is_set()
    assert trio.to_thread.current_default_thread_limiter().borrowed_tokens == 0
    release.set()


async def test_one_sessions_hung_calls_leave_threads_for_the_others():
    release = threading.Event()

    def look_up(hangs: bool):
        if hangs:
            release.wait(30)
        return "Found"

    tool, stuck = function_tool(look_up), attrs.evolve(CONTEXT, session="stuck")
    try:
        for _ in range(MAX_THREADS):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(tool.run, '{"hangs": true}', stuck)
                await trio.testing.wait_all_tasks_blocked()
                nursery.cancel_scope.cancel()
        with trio.fail_after(10):
            assert await tool.run('{"hangs": false}', CONTEXT) == "Found"
    finally:
        release.set()
    assert await tool.run('{"hangs": false}', stuck) == "Found"


async def test_the_functions_own_exception_is_not_taken_for_a_bad_argument():
    def fail():
        raise ValueError("private")

    with pytest.raises(ValueError, match="private"):
        await function_tool(fail).run("{}", CONTEXT)


def untyped(order): ...
def variadic(*orders: str): ...
def opaque(link: socket.socket): ...
def unresolved(order: "Missing"): ...  # noqa: F821
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (untyped, "'order' needs a type annotation"),
        (variadic, "'orders' must be a single"),
        (opaque, "type of 'link'"),
        (unresolved, "'Missing' is not defined"),
        (generator, "not yield"),
        (lambda: 1, "its name"),
        ("refund", "not a function"),
    ],
)
def test_an_unusable_function_is_refused_with_the_cause(function, cause):
    with pytest.raises(TrilogueError, match=cause) as caught:
        function_tool(function)
    assert caught.value.code is Code.CONFIG_INVALID
