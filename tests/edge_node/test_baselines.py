import math
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from edge_node.baselines import KEPT, Baselines
from edge_node.detection.settings import MonitorSettings
from edge_node.sources.simulated import open_simulated
from edge_node.store import Store
from edge_node.stream import Batch
from runtime.errors import InputError

SETTINGS = MonitorSettings(baseline_s=300)


def live(*channels):
    return SimpleNamespace(channels=channels, live=True, simulated=True)


def learn(baselines, minutes=6):
    for batch in open_simulated(f"sim:end@{minutes}m", ("A9", "A10"), rate_hz=100):
        baselines.feed(batch)
    baselines.flush()
    baselines.stage()


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        learn(Baselines(store, live("A9", "A10"), SETTINGS))
        yield store


def test_a_returning_live_node_keeps_its_baseline_and_assumes_nothing_about_its_absence(store):
    baselines, fed = Baselines(store, live("a9", "a10"), SETTINGS), []
    assert baselines.assessment.baseline_progress == 1
    baselines.monitor.feed = fed.append
    for _ in range(2):
        baselines.feed(Batch(np.zeros((10, 2), np.float32), 100.0))
    assert [batch.gap_s for batch in fed] == [math.inf, None]


def test_a_simulated_baseline_never_judges_real_sensors(store):
    with pytest.raises(InputError, match="on simulated data"):
        Baselines(store, SimpleNamespace(channels=("A9", "A10"), live=True), SETTINGS)


def test_unreadable_parts_halt_the_node_and_stay_as_they_are(store):
    store.put({"monitor/progress": b"from another version"})
    before = store.under("monitor/")
    baselines = Baselines(store, live("A9", "A10"), SETTINGS)
    learn(baselines)
    assert (baselines.assessment.state, baselines.assessment.damage.state) == (
        "degraded",
        "unknown",
    )
    assert store.under("monitor/") == before


def test_unfinished_baselines_do_not_push_a_finished_one_out_of_reach(store):
    baselines = Baselines(store, live("A9", "A10"), SETTINGS)
    reference = store.under("monitor/").keys()
    for _ in range(KEPT + 1):
        baselines.rebaseline()
        learn(baselines, minutes=1)
    baselines.undo()
    assert baselines.assessment.baseline_progress == 1
    assert store.under("monitor/").keys() == reference
