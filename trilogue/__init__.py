"""Trilogue."""
