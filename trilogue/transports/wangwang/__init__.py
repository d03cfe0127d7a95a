"""Wangwang, through a merchant's own gateway."""

from .connection import WangwangOptions, WangwangTransport

__all__ = ["WangwangOptions", "WangwangTransport"]
