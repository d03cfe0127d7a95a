import pytest
import structlog.testing
import trio

from tests.rig import Rig


@pytest.fixture
def logs():
    with structlog.testing.capture_logs() as captured:
        yield captured


@pytest.fixture
def rig(request, tmp_path, autojump_clock, logs):
    """A rig on a mock clock. A crash that the test does not clear from `logs` fails it."""

    def run_on_mock_clock(main, **options):
        return trio.run(main, **options | {"clock": autojump_clock})

    # pytest-trio looks for a clock only among the test's own arguments.
    request.node.get_closest_marker("trio").kwargs["run"] = run_on_mock_clock
    yield Rig(tmp_path)
    assert [entry for entry in logs if entry["event"] == "actor crashed"] == []
