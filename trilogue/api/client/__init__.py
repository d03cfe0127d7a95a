"""A typed client of a running Trilogue. It loads neither the runtime nor the server."""

from ._client import AnswerLost, Client

__all__ = ["AnswerLost", "Client"]
