"""Agents: the built-in model loop, host functions, their tools and model clients."""
