"""A seeded simulator of the whole runtime. docs/proofs.md says what it does, and what it checks."""

from .day import simulate

__all__ = ["simulate"]
