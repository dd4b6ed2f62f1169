import pytest

import on_device


@pytest.fixture(scope="session")
def device():
    with on_device.runner() as run:
        yield run
