"""Matrix, through the client-server API. Rooms must be unencrypted."""

from .connection import MatrixOptions, MatrixTransport

__all__ = ["MatrixOptions", "MatrixTransport"]
