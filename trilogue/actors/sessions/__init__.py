"""How a free session is started, and how any session calls back into the runtime."""
