"""Makes a tool of a Python function, from its name, docstring and annotations."""

import functools
import inspect
import typing
import weakref
from collections.abc import Callable
from inspect import Parameter
from typing import Any

import attrs
import msgspec
import trio

from trilogue.domain.errors import Code, TrilogueError

from ..model import ToolSpec
from . import Tool, ToolContext
from .parameters import Parameters

MAX_THREADS = 32
_THREADS_OF_ONE = 4


class _Share:
    """One session's part of a tool's threads. A call that hangs keeps its thread for good."""

    def __init__(self, whole: trio.CapacityLimiter) -> None:
        self._own, self._whole = trio.CapacityLimiter(_THREADS_OF_ONE), whole

    async def acquire_on_behalf_of(self, thread: object) -> None:
        await self._own.acquire_on_behalf_of(thread)
        try:
            await self._whole.acquire_on_behalf_of(thread)
        except BaseException:
            self._own.release_on_behalf_of(thread)
            raise

    def release_on_behalf_of(self, thread: object) -> None:
        self._whole.release_on_behalf_of(thread)
        self._own.release_on_behalf_of(thread)


def function_tool(function: Callable[..., Any]) -> Tool:
    """An async function is awaited. A plain one runs in a thread, which a cancel abandons."""
    signature = _inspect(function)
    # Its own limiter: hung calls must not use up the threads that the rest of the program shares.
    threads = trio.CapacityLimiter(MAX_THREADS)
    shares = weakref.WeakValueDictionary[str, _Share]()  # Each lasts while a thread holds it.
    is_async = inspect.iscoroutinefunction(function)

    async def run(arguments: str, context: ToolContext) -> str:
        injected = dict.fromkeys(signature.injected, context)
        call = functools.partial(function, **signature.parameters.parse(arguments), **injected)
        if is_async:
            result = await call()
        else:
            share: Any = shares.setdefault(context.session, _Share(threads))
            # Boxed, because a plain decorator may hand on a coroutine, which trio would refuse.
            [result] = await trio.to_thread.run_sync(
                lambda: [call()], abandon_on_cancel=True, limiter=share
            )
            if inspect.isawaitable(result):
                result = await result
        if isinstance(result, str):
            return result
        return msgspec.json.encode(result, enc_hook=str).decode()

    return Tool(signature.spec, run)


def describe(function: Callable[..., Any]) -> ToolSpec:
    """What a model is told. `self` and parameters of type `ToolContext` are left out."""
    return _inspect(function).spec


def argument_parser(function: Callable[..., Any]) -> Callable[[str], dict[str, Any]]:
    """Turns a model's JSON into checked keyword arguments, or raises `ToolError`."""
    return _inspect(function).parameters.parse


@attrs.frozen
class _Signature:
    spec: ToolSpec
    parameters: Parameters
    injected: tuple[str, ...]


def _inspect(function: Callable[..., Any]) -> _Signature:
    # What a partial has bound is the host's choice, so the model neither sees nor changes it.
    named, bound = function, {}
    if isinstance(function, functools.partial):
        named, bound = function.func, function.keywords
    name = getattr(named, "__name__", type(named).__name__)
    try:
        if not inspect.isroutine(named):
            raise TypeError("it is not a function")
        if inspect.isgeneratorfunction(named) or inspect.isasyncgenfunction(named):
            raise TypeError("it must return its result, not yield it")
        declared = inspect.signature(function, eval_str=True).parameters.values()
        free = [p for p in declared if p.name != "self" and p.name not in bound]
        for parameter in free:
            _check(parameter)
        injected = tuple(p.name for p in free if _is_context(p.annotation))
        parameters = Parameters([p for p in free if p.name not in injected])
        spec = parameters.spec(name, inspect.getdoc(named) or "")
    except (TypeError, ValueError, NameError, AttributeError) as error:
        message = f"The tool {name!r} cannot be used: {str(error).rstrip('.')}."
        raise TrilogueError(Code.CONFIG_INVALID, message) from None
    return _Signature(spec, parameters, injected)


def _check(parameter: Parameter) -> None:
    if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        raise TypeError(f"its parameter {parameter.name!r} must be a single, named one")
    if parameter.annotation is Parameter.empty:
        raise TypeError(f"its parameter {parameter.name!r} needs a type annotation")
    if not _is_context(parameter.annotation):
        try:
            msgspec.json.schema(parameter.annotation)
        except TypeError:
            raise TypeError(f"JSON cannot express the type of {parameter.name!r}") from None


def _is_context(annotation: Any) -> bool:
    """Also true of `ToolContext | None`, which a model could otherwise fill in."""
    return annotation is ToolContext or any(map(_is_context, typing.get_args(annotation)))
