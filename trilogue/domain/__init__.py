"""Records, operation definitions, errors and pure rules. Nothing here does I/O.

Records are values. Those that every turn creates are not frozen only because that triples the
time to make one: apart from `Scope`, `Reply` and `Progress`, they are never changed.
"""
