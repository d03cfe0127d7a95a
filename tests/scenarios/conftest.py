import sys

import pytest

from tests.cli.conftest import cli, desk  # noqa: F401
from tests.scenarios.support import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(autouse=True)
def _leave_the_import_path_as_it_is(monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
