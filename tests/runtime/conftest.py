import pytest
import structlog.testing

from tests.rig import Rig


@pytest.fixture
def logs():
    with structlog.testing.capture_logs() as captured:
        yield captured


@pytest.fixture
def rig(tmp_path, autojump_clock, logs):
    """A rig on a mock clock. A crash that the test does not clear from `logs` fails it."""
    yield Rig(tmp_path)
    assert [entry for entry in logs if entry["event"] == "actor crashed"] == []
