"""Records, operation definitions, errors and pure rules. Nothing here does I/O."""
