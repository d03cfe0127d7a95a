import pytest
import structlog.testing

from tests.harnesses.support import Stage, is_running


@pytest.fixture
def stage(tmp_path):
    """Every test that uses it also shows that no actor crashed, and that no harness is left."""
    stage = Stage(tmp_path)
    with structlog.testing.capture_logs() as logs:
        yield stage
    assert [each for each in logs if each["event"] in ("actor crashed", "agent failed")] == []
    assert not any(map(is_running, stage.pids))
