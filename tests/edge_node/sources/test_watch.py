import math
import os
import time

import numpy as np
import pytest

from edge_node.sources import watch
from edge_node.sources.opening import open_stream
from runtime.errors import InputError


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(watch, "SETTLE_S", 1e-9)
    monkeypatch.setattr(watch, "_SCAN_S", 0.001)


def text(first, rows=1000):
    return "A1,A2\n" + "".join(f"{first + row}.5,0.1\n" for row in range(rows))


def watched(folder, bookmark=None, options=""):
    return iter(open_stream(f"watch:{folder}{options}", ("A1",), rate_hz=100, bookmark=bookmark))


def drain(batches):
    """What comes before the folder has been scanned four times in vain."""
    found, idle = [], 0
    while idle < 4:
        batch = next(batches)
        idle = 0 if len(batch.samples) else idle + 1
        found += [batch] * (not idle)
    return found


def rows_of(batches):
    return [int(value) for batch in batches for value in batch.samples[:, 0]]


def test_files_are_read_in_name_order_as_they_come(tmp_path):
    (tmp_path / "log10.csv").write_text(text(1000))
    (tmp_path / "log9.csv").write_text(text(0))
    (tmp_path / "log11.csv.part").write_text(text(2000))
    batches = watched(tmp_path)
    first = drain(batches)
    assert rows_of(first) == list(range(2000))
    assert [batch.gap_s for batch in first] == [math.inf, None, 0, None]
    (tmp_path / "log11.csv.part").rename(tmp_path / "log11.csv")
    assert rows_of(drain(batches)) == list(range(2000, 3000))


def test_a_half_written_file_waits(tmp_path):
    batches = watched(tmp_path)
    (tmp_path / "a.csv").write_text(text(0)[:5003])
    assert drain(batches) == []
    (tmp_path / "a.csv").write_text(text(0))
    assert rows_of(drain(batches)) == list(range(1000))
    np.savez(tmp_path / "b.npz", A1=np.arange(1000.0))
    whole = (tmp_path / "b.npz").read_bytes()
    (tmp_path / "b.npz").write_bytes(whole[:4000])
    assert drain(batches) == []
    (tmp_path / "b.npz").write_bytes(whole)
    assert rows_of(drain(batches)) == list(range(1000))


def test_a_file_that_grows_is_read_on_and_one_that_is_replaced_anew(tmp_path):
    batches = watched(tmp_path)
    (tmp_path / "a.csv").write_text(text(0, 730))
    drain(batches)
    (tmp_path / "a.csv").write_text(text(0))
    rest = drain(batches)
    assert (rows_of(rest), rest[0].gap_s) == (list(range(730, 1000)), None)
    (tmp_path / "a.csv").write_text(text(5000))
    assert rows_of(drain(batches)) == list(range(5000, 6000))


def test_a_restart_neither_repeats_nor_skips(tmp_path):
    for number in range(40):
        (tmp_path / f"m{number}.csv").write_text(text(10_000 + 600 * number, 600))
    everything = drain(watched(tmp_path))
    assert len(everything[-1].bookmark) < 2000
    for place in (0, 1, 74, len(everything) - 1):
        rest = drain(watched(tmp_path, everything[place].bookmark))
        assert rows_of(rest) == rows_of(everything[place + 1 :])
    (tmp_path / "a-sorts-first.csv").write_text(text(0))
    assert rows_of(drain(watched(tmp_path, everything[-1].bookmark))) == list(range(1000))


def test_a_broken_file_is_passed_over_with_a_warning(tmp_path, caplog):
    (tmp_path / "a.npz").write_bytes(b"broken")
    os.utime(tmp_path / "a.npz", (time.time() - 600,) * 2)
    (tmp_path / "b.csv").write_text(text(0))
    assert rows_of(drain(watched(tmp_path))) == list(range(1000))
    assert caplog.text.count("a.npz: damaged") == 1


def test_a_logger_that_stops_gives_nan(tmp_path):
    batches = watched(tmp_path, options="?silent=0s")
    assert np.isnan(next(batch for batch in batches if len(batch.samples)).samples).all()


def test_options_that_fit_none_of_the_files_are_refused_at_once(tmp_path):
    (tmp_path / "a.csv").write_text(text(0))
    os.utime(tmp_path / "a.csv", (time.time() - 600,) * 2)
    with pytest.raises(InputError, match="no channel 'B7'"):
        open_stream(f"watch:{tmp_path}", ("B7",), rate_hz=100)
