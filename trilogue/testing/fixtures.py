"""Pytest fixtures. Put `pytest_plugins = ["trilogue.testing.fixtures"]` in your conftest.py."""

import contextlib
from collections.abc import Callable, Iterator

import pytest

from trilogue.simulation.scenarios.results import Result

from .rehearsing import Rehearsal, assert_scenario, open_rehearsal


@pytest.fixture
def rehearse() -> Iterator[Callable[..., Rehearsal]]:
    """Starts a simulated chat with an agent function or a `Preset`, on a mock clock."""
    with contextlib.ExitStack() as stack:
        yield lambda agent, **options: stack.enter_context(open_rehearsal(agent, **options))


@pytest.fixture
def run_scenario() -> Callable[..., Result]:
    """Plays a scenario file against an agent, and fails the test unless it passes."""
    return assert_scenario
