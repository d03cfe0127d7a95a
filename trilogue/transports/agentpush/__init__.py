"""Agentpush, a gateway to several channels."""

from .connection import AgentpushOptions, AgentpushTransport

__all__ = ["AgentpushOptions", "AgentpushTransport"]
