"""Taking a lone error out of its exception group."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def open_plain_nursery() -> AsyncIterator[trio.Nursery]:
    """A nursery from which a lone error comes out as it was raised. Several stay a group."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        # Dropping Cancelled beside an error is safe: the next checkpoint raises it again.
        errors = [error for error in group.exceptions if not _is_cancellation(error)]
        if len(errors) != 1:
            raise
        (error,) = errors
        context = error.__context__
        try:
            raise error
        finally:
            error.__context__ = context  # `raise` has just replaced it with the group


def innermost(error: BaseException) -> BaseException:
    """Peel off every group that holds just one exception."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def _is_cancellation(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_cancellation, error.exceptions))
    return isinstance(error, trio.Cancelled)
