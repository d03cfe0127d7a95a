"""Scenario files: rehearsals with checks. They are played through the operations alone."""
