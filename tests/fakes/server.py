"""Serves an ASGI app on a free loopback port."""

from trilogue.testing.contract.server import serve

__all__ = ["serve"]
