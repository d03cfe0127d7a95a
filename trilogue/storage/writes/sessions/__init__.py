"""Free sessions' lives, their prompts, and their messages to each other."""
