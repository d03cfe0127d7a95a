"""One row of the table: a feature, and how it is timed through each interface."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from trilogue.stress.workload import check

from .shop import Shop
from .ways import Arguments, Way

Timer = Callable[[Shop, Any, int], Awaitable[float]]
"""Takes the shop, the interface and the size. Returns seconds, having checked the outcome."""

CALLERS = ("Python", "HTTP", "MCP", "CLI", "CLI --json")


@dataclass(frozen=True)
class Case:
    name: str
    """With `{}` for the size."""
    usual: int
    timers: Mapping[str, Timer] = field(repr=False)
    grows: bool = True
    """Whether the job itself grows with the size. If only the store does, the time should not."""

    @property
    def title(self) -> str:
        return self.name.format(f"{self.usual:,}")


def calling(
    operation: str,
    arguments: Callable[[Shop, int], Arguments | Awaitable[Arguments]],
    is_right: Callable[[Any, int], object],
    *,
    then: Callable[[Shop, Arguments], Awaitable[object]] | None = None,
    ways: tuple[str, ...] = CALLERS,
) -> dict[str, Timer]:
    """Timers of one call. `then` waits for what it sets going, and is part of the time."""

    async def time(shop: Shop, way: Way, size: int) -> float:
        given = arguments(shop, size)
        given = await given if inspect.isawaitable(given) else given
        started = perf_counter()
        answer = await way.call(operation, given)
        if then:
            await then(shop, given)
        seconds = perf_counter() - started
        if (answer := way.read(answer)) is not None:
            check(
                f"Whether {operation} is right ({answer!r:.200})",
                bool(is_right(answer, size)),
                True,
            )
        return seconds

    return dict.fromkeys(ways, time)
