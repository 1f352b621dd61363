import pytest
from relay_bench import Bench


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def bench(api):
    return Bench()
