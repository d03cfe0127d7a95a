"""Fakes and rehearsals that run the real runtime with no account, no key and no network."""

from trilogue.simulation.scenarios.reading import scenario_files

from .memory import MemoryTransport
from .rehearsing import Rehearsal, assert_scenario, open_rehearsal
from .scripted import ScriptedModel, call, send

__all__ = [
    "MemoryTransport",
    "Rehearsal",
    "ScriptedModel",
    "assert_scenario",
    "call",
    "open_rehearsal",
    "scenario_files",
    "send",
]
