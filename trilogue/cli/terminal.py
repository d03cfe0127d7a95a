"""Writing to a terminal. Customers' text passes through here, and must stay text.

rich loads when it is first needed, which for JSON is never.
"""

import contextlib
import functools
import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

# Controls, line breaks, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED = 1_000_000


def escaped(text: str) -> str:
    """One line that cannot steer a terminal. The escapes are JSON's, so JSON stays valid."""
    return _UNSAFE.sub(lambda c: r"\n" if c[0] == "\n" else rf"\u{ord(c[0]):04x}", text)


def console(*, stderr: bool = False) -> "Console":
    """It wraps lines only for a terminal: in a pipe, a row stays on its line."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNLIMITED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """Print one line from texts, or pairs of a text and its style."""
    stream, line = sys.stderr if stderr else sys.stdout, ""
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        before, after = _codes(style, stream) if style and text else ("", "")
        line += before + escaped(text) + after
    print(line, file=stream, flush=True)


@functools.lru_cache
def _codes(style: str, stream: TextIO) -> tuple[str, str]:
    """What rich puts around text in this style. It is too slow to ask for each line of `tail`."""
    with (output := console(stderr=stream is sys.stderr)).capture() as sample:
        output.out("x", style=style, end="")
    before, _, after = sample.get().partition("x")
    return before, after


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


@contextlib.contextmanager
def progress(activity: str) -> Iterator[Callable[..., None]]:
    """Show on stderr, if that is a terminal, that work is going on.

    The function that this yields takes new words for it and, if known, the fraction done.
    """
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(escaped(activity), total=None)

        def report(activity: str, fraction: float | None = None) -> None:
            display.tasks[0].total = None if fraction is None else 1
            display.update(task, description=escaped(activity), completed=fraction)

        yield report
