import math

import numpy as np
import pytest

from edge_node.recordings.npz import write_npz
from edge_node.sources.opening import open_stream
from runtime.errors import InputError


def record(path, value, start_s=None, name="A1"):
    write_npz(path, {name: np.full(1000, value)}, rate_hz=100, start_s=start_s)


def outline(stream):
    return [(batch.samples[0, 0], batch.gap_s) for batch in stream]


def test_a_folder_plays_in_name_order_with_a_gap_between_undated_files(tmp_path):
    for number in (10, 2):
        record(tmp_path / f"run{number}.npz", number)
    (tmp_path / "README.txt").write_text("Two runs.")
    (tmp_path / "photo.jpg").write_bytes(b"\xff")
    expected = [(2, None), (2, None), (10, math.inf), (10, None)]
    assert outline(open_stream(str(tmp_path), None)) == expected


def test_dated_files_join_where_they_meet_and_show_the_time_between_otherwise(tmp_path):
    for number, start_s in enumerate((1e9, 1e9 + 10, 1e9 + 80)):
        record(tmp_path / f"{number}.npz", number, start_s)
    assert outline(open_stream(str(tmp_path), None))[::2] == [(0, None), (1, None), (2, 60)]


def test_a_bookmark_goes_on_after_its_batch(tmp_path):
    for number in range(3):
        record(tmp_path / f"{number}.npz", number)
    batches = list(open_stream(str(tmp_path), None))
    for place, batch in enumerate(batches):
        rest = open_stream(str(tmp_path), None, bookmark=batch.bookmark)
        assert outline(rest) == outline(batches[place + 1 :])


def test_the_bookmark_of_another_file_is_passed_over(tmp_path):
    record(tmp_path / "a.npz", 1)
    record(tmp_path / "b.npz", 2)
    *_, last = open_stream(str(tmp_path / "a.npz"), None)
    stream = open_stream(str(tmp_path / "b.npz"), None, bookmark=last.bookmark)
    assert outline(stream) == [(2, math.inf), (2, None)]


def test_a_later_file_that_lacks_a_sensor_is_named(tmp_path):
    record(tmp_path / "a.npz", 1)
    record(tmp_path / "b.npz", 2, name="B1")
    with pytest.raises(InputError, match=r"b\.npz has no channel 'A1'; it has B1"):
        list(open_stream(str(tmp_path), None))
