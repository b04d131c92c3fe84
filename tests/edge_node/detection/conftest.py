import pytest

from edge_node.detection.settings import MonitorSettings
from tests.edge_node.detection.ringing import CHANNELS, recording, ring
from workbench.analysis import learn


@pytest.fixture(scope="session")
def learned():
    return learn(CHANNELS, recording(ring(3600, 0)), MonitorSettings())


@pytest.fixture
def monitor(learned):
    return learned.fork()
