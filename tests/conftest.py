import pytest


@pytest.fixture(autouse=True)
def _leave_logging_as_it_is(monkeypatch):
    """A command run in this process would send all later tests' logs to its own closed stream."""
    monkeypatch.setattr("trilogue.cli.logs.configure_logging", lambda *arguments: None)
