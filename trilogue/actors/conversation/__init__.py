"""One scope at work: its actor, its sessions' turns, and the courier of its replies."""
