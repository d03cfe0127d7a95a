"""The suite as a third party meets it."""

import subprocess
import sys

from examples import own_transport as example


def test_the_example_runs_by_itself_and_passes(tmp_path):
    command = [sys.executable, example.__file__]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout


def test_the_other_fakes_need_no_pytest():
    program = "import sys; sys.modules['pytest'] = None; import trilogue.testing"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
