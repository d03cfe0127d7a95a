"""The whole runtime: the actors, with simulations on top."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from typing import Concatenate, ParamSpec

import trio

from trilogue.actors.extension import Extension
from trilogue.actors.handlers import Parts
from trilogue.actors.opening import open_extended
from trilogue.actors.runtime import Runtime
from trilogue.domain.errors import misconfigured

from .arguments import check_arguments
from .director import Director

P = ParamSpec("P")
Opening = contextlib.AbstractAsyncContextManager[Runtime]


def _directed(
    opener: Callable[Concatenate[Callable[[Parts], Extension], P], Opening],
) -> Callable[P, Opening]:
    directed = functools.partial(opener, Director)

    @contextlib.asynccontextmanager
    async def open_runtime(*arguments: P.args, **settings: P.kwargs) -> AsyncIterator[Runtime]:
        if not trio.lowlevel.in_trio_task():
            raise misconfigured(
                "Trilogue runs on trio, so start your program with trio.run. From asyncio, run "
                "`trilogue serve` and call its API."
            )
        check_arguments(settings)
        async with directed(*arguments, **settings) as runtime:
            yield runtime

    directed.__doc__ = opener.__doc__
    return functools.update_wrapper(open_runtime, directed)


open_runtime = _directed(open_extended)
