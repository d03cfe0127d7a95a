"""Fakes for running the real runtime with no account, no key and no network."""

from .memory import MemoryTransport
from .scripted import ScriptedModel, call, send

__all__ = ["MemoryTransport", "ScriptedModel", "call", "send"]
