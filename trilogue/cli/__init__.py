"""The `trilogue` command and its config file."""

from .app import main

__all__ = ["main"]
