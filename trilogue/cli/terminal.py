"""Writing to a terminal. Customers' text passes through here, and must stay text."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

# Controls, line breaks, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED = 1_000_000


def escaped(text: str) -> str:
    """One line that cannot steer a terminal. The escapes are JSON's, so JSON stays valid."""
    return _UNSAFE.sub(lambda c: r"\n" if c[0] == "\n" else rf"\u{ord(c[0]):04x}", text)


def console(*, stderr: bool = False) -> Console:
    """It wraps lines only for a terminal: in a pipe, a row stays on its line."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNLIMITED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """Print one line from texts, or pairs of a text and its style."""
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    line = Text.assemble(*((escaped(text), style) for text, style in pairs))
    console(stderr=stderr).print(line, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


@contextlib.contextmanager
def progress(activity: str) -> Iterator[Callable[..., None]]:
    """Show on stderr, if that is a terminal, that work is going on.

    The function that this yields takes new words for it and, if known, the fraction done.
    """
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as display:
        task = display.add_task(escaped(activity), total=None)

        def report(activity: str, fraction: float | None = None) -> None:
            display.tasks[0].total = None if fraction is None else 1
            display.update(task, description=escaped(activity), completed=fraction)

        yield report
