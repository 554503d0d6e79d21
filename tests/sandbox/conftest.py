import os

import pytest

from sandbox import find_sandbox
from tests.support.sandboxes import podman_service, require_bubblewrap


@pytest.fixture(scope="package")
def podman():
    with podman_service() as environment:
        yield environment


@pytest.fixture(scope="package", params=["bubblewrap", "docker"])
def kind(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "docker":
            for name, value in request.getfixturevalue("podman").items():
                patch.setitem(os.environ, name, value)
        else:
            require_bubblewrap()
        yield request.param


@pytest.fixture(scope="package")
async def sandbox(kind):
    return await find_sandbox(kind)
