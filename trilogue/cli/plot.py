"""Measurements, drawn in a terminal."""

import math
from collections import Counter
from collections.abc import Sequence

from rich.bar import Bar
from rich.table import Table

from .terminal import console

_MOST_BARS = 8
_BAR_WIDTH = 40
_LEAST_RANGE = 1.5  # Over less than this ratio, the edges of the bars would print alike.


def figure(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def histogram(values: Sequence[float]) -> list[tuple[float, int]]:
    """Each bar's upper edge and count. The edges rise by a ratio, so that a long tail fits."""
    least = min(values)
    step = max(max(values) / least, _LEAST_RANGE) ** (1 / _MOST_BARS)
    counts = Counter(min(int(math.log(value / least, step)), _MOST_BARS - 1) for value in values)
    return [(least * step ** (bar + 1), counts[bar]) for bar in range(max(counts) + 1)]


def show_histogram(values: Sequence[float], unit: str) -> None:
    bars, output = histogram(values), console()
    tallest = max(count for _, count in bars)
    table = Table.grid(padding=(0, 1))
    for justify in "right", "left", "right":
        table.add_column(justify=justify)
    for edge, count in bars:
        length = count and max(_BAR_WIDTH * count / tallest, 1 / 8)  # No outlier may vanish.
        bar = Bar(_BAR_WIDTH, 0, length, width=_BAR_WIDTH, color="cyan")
        drawn = "#" * math.ceil(length) if output.options.ascii_only else bar
        table.add_row(f"up to {figure(edge):>6} {unit}", drawn, f"{count:,}")
    output.print(table)
