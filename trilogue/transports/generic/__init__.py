"""Any service that can post and take signed JSON."""

from .connection import GenericOptions, GenericTransport, NativeTransport

__all__ = ["GenericOptions", "GenericTransport", "NativeTransport"]
