import pytest

from tests.api.support import open_site
from trilogue.testing import MemoryTransport


@pytest.fixture
def chat():
    return MemoryTransport()


@pytest.fixture
async def site(tmp_path, chat):
    async with open_site(tmp_path, chat) as opened:
        yield opened
