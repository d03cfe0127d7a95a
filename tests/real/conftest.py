import functools

import httpx
import pytest

from tests.fakes.synapse import User, run_synapse


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with run_synapse(tmp_path_factory.mktemp("synapse")) as url:
        yield url


@pytest.fixture
async def register(synapse):
    """Makes a new user with the given display name."""
    base_url = f"{synapse}/_matrix/client/v3"
    async with httpx.AsyncClient(base_url=base_url, timeout=60, trust_env=False) as http:
        yield functools.partial(User.register, http)


@pytest.fixture
async def shop(register):
    return await register("Shop")


@pytest.fixture
async def ann(register):
    return await register("Ann")
