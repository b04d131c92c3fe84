import numpy as np
import pytest

from edge_node import evidence
from edge_node.evidence import Clip, EvidenceFolder, Recorder
from edge_node.recordings.opening import open_recording
from edge_node.stream import Batch
from protocol.messages import Alarm
from protocol.wire import utc_now
from runtime.errors import InputError


def batch(value, gap_s=None, rate_hz=100):
    return Batch(np.full((10 * rate_hz, 2), value, np.float32), rate_hz, gap_s)


def alarm(seq=1, kind="damage"):
    return Alarm(kind=kind, state="active", severity="warning", time=utc_now(), text="", seq=seq)


@pytest.fixture
def folder(tmp_path):
    return EvidenceFolder(tmp_path, ["A1", "A2"], None, False)


def test_the_last_minute_is_kept_at_once_and_all_five_a_minute_later():
    recorder = Recorder()
    for number in range(100):
        recorder.feed(batch(number))
    [early] = recorder.trigger(alarm())
    [whole] = [clip for number in range(100, 120) for clip in recorder.feed(batch(number))]
    assert early.name == whole.name
    assert [b.samples[0, 0] for b in early.batches] == list(range(94, 100))
    assert [b.samples[0, 0] for b in whole.batches] == list(range(76, 106))


def test_a_chattering_alarm_keeps_to_the_write_budget_and_spares_the_other_kinds():
    recorder, written, same = Recorder(), 0, batch(0, rate_hz=1200)
    for number in range(8640):
        clips = recorder.feed(same) + recorder.trigger(alarm(number, "sensor"))
        written += sum(b.samples.nbytes for clip in clips for b in clip.batches)
    assert 0 < written <= 16e6
    assert recorder.trigger(alarm())


def test_the_file_opens_as_a_recording_and_keeps_its_gap(folder, tmp_path):
    folder.save(Clip("1.npz", (batch(1), batch(2, gap_s=0.5))))
    replay = open_recording(tmp_path / "1.npz")
    column = np.concatenate([b.samples[:, 0] for b in replay])
    assert (replay.channels, replay.rate_hz) == (("A1", "A2"), 100)
    np.testing.assert_array_equal(column, [1] * 1000 + [np.nan] * 50 + [2] * 1000)


def test_a_full_folder_gives_up_sensor_evidence_first(folder, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_FILES", 3)
    for number, kind in enumerate(["damage", "sensor", "sensor", "damage", "damage", "damage"]):
        folder.save(Clip(f"{number}-{kind}-.npz", (batch(0),)))
        if number == 4:
            assert [file.name[0] for file in folder.listing()] == ["0", "3", "4"]
    assert [file.name[0] for file in folder.listing()] == ["3", "4", "5"]


def test_only_evidence_can_be_fetched(tmp_path):
    (tmp_path / "node.db").write_text("private")
    (tmp_path / "evidence").mkdir()
    with pytest.raises(InputError, match="no evidence named"):
        EvidenceFolder(tmp_path / "evidence", ["A1"], None, False).piece("../node.db", 0)
