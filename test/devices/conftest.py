import pytest

import on_device
import simulated_device


@pytest.fixture(scope="session")
def device():
    if on_device.IS_SIMULATED and not simulated_device.IS_POSSIBLE:
        pytest.skip("this PyTorch is too old for a device that is written in Python")
    with on_device.runner() as run:
        yield run
