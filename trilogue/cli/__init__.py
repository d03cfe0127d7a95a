"""The `trilogue` command and its config file."""

import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        from . import app
    except KeyboardInterrupt:  # Loading is a good part of a short command's time.
        sys.exit(130)
    app.main(arguments)
