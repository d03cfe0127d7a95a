"""Rehearsals of a route against simulated people, on the path that real traffic takes."""
