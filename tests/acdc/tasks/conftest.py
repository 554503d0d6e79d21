import pytest

from sandbox import find_sandbox
from tests.support.sandboxes import require_bubblewrap


@pytest.fixture
async def sandbox():
    require_bubblewrap()
    return await find_sandbox("bubblewrap")
