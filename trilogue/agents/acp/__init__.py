"""Coding agents that speak the Agent Client Protocol, run as child processes."""
