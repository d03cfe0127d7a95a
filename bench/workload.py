"""Moved to `trilogue.stress.workload`."""

from trilogue.stress.workload import Model, answer, check, message, transcript  # noqa: F401
