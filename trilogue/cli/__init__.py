"""The `trilogue` command and its config file."""

from .commands import main

__all__ = ["main"]
