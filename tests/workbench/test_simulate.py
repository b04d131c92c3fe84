import numpy as np
import pytest
from click.testing import CliRunner

from edge_node.recordings.opening import open_recording
from models.structures.frame import iasc_asce_frame
from runtime.errors import InputError
from workbench.commands.simulate import command
from workbench.labelled_set import labelled_record


def simulate(*words):
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


def test_it_writes_one_folder_of_marked_recordings_for_each_class(tmp_path):
    simulate(tmp_path, "--structure=bridge", "--sensors=A9-A12", "--records=2", "--duration=3s")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bus", "car", "healthy"]
    replay = open_recording(tmp_path / "car")
    assert (replay.simulated, replay.rate_hz) == (True, 600)
    assert [batch.samples.shape for batch in replay] == [(1800, 4)] * 2


def test_it_never_writes_among_other_files(tmp_path):
    (tmp_path / "measured.csv").write_text("1\n")
    with pytest.raises(InputError, match="not an empty folder"):
        simulate(tmp_path)


def test_an_unknown_state_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="no state 'car'"):
        simulate(tmp_path / "set", "--states", "healthy,car")
    assert not (tmp_path / "set").exists()


def test_frame_records_are_repeatable_and_vary_in_force():
    frame = iasc_asce_frame()
    records = [labelled_record(frame, "healthy", 10, 0, index) for index in range(12)]
    np.testing.assert_array_equal(records[0], labelled_record(frame, "healthy", 10, 0, 0))
    levels = [samples.std(axis=0).max() for samples in records]
    assert 2 < max(levels) / min(levels) < 5
