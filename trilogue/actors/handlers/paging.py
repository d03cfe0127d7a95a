"""Cursors for lists that are read from their newest end."""

from collections.abc import Callable
from typing import TypeVar

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.views import Listing
from trilogue.storage.messages import LAST

T = TypeVar("T")


def page(found: list[T], limit: int, place: Callable[[T], int]) -> Listing[T]:
    """The last `limit` items. One more was asked for, to learn whether there are older ones."""
    items = found[-limit:]
    return Listing(items, str(place(items[0])) if len(found) > limit else None)


def numbered_page(found: list[tuple[int, T]], limit: int) -> Listing[T]:
    """The same, for items that come with their places."""
    listing = page(found, limit, lambda each: each[0])
    return Listing([item for _, item in listing.items], listing.next)


def position(cursor: str | None) -> int:
    if cursor is None:
        return LAST
    if not cursor.isdecimal() or len(cursor) > 18:
        raise bad_cursor()
    return int(cursor)


def bad_cursor() -> TrilogueError:
    return TrilogueError(Code.INVALID, "Bad value for 'cursor': pass the `next` of a page.")
