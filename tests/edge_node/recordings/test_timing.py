"""Rates and gaps from time stamps as loggers really write them."""

import math

import numpy as np
import pytest

from edge_node.recordings.columns import Column
from edge_node.recordings.recording import Recording
from edge_node.recordings.table import from_arrays
from runtime.errors import InputError


def read(stamps, rate_hz=None, heading="time", numbers=None):
    """The one channel holds each row's true place, so that any slip shows."""
    numbers = np.arange(len(stamps), dtype=float) if numbers is None else numbers
    table = from_arrays([Column.of(heading), Column("A1")], [stamps, numbers])
    recording = Recording(table, [1], rate_hz)
    return recording, list(recording)


def stamped(style, times, rng):
    period = times[1] - times[0]
    return {
        "exact": lambda: times,
        "milliseconds": lambda: np.round(times, 3),
        "centiseconds": lambda: np.round(times, 2),
        "whole seconds": lambda: np.floor(times + 0.4) + 1.7e9,
        "six digits": lambda: np.array([float(f"{t:.6g}") for t in times]),
        "single precision": lambda: (times + 3000).astype(np.float32).astype(float),
        "jitter": lambda: times + rng.normal(0, 0.2 * period, len(times)),
        "late": lambda: np.maximum.accumulate(times + rng.exponential(period, len(times))),
        "bursts": lambda: (
            times[np.arange(len(times)) // 25 * 25] + np.arange(len(times)) % 25e0 * 1e-5
        ),
        "windows tick": lambda: np.floor(times * 64) / 64,
    }[style]()


STYLES = [
    *("exact", "milliseconds", "centiseconds", "whole seconds", "six digits"),
    *("single precision", "jitter", "late", "bursts", "windows tick"),
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("rate_hz", [50, 99.3, 128, 256, 600, 800, 1024, 1652])
def test_imperfect_stamps_give_the_true_rate_and_no_gap(style, rate_hz):
    times = np.arange(round(rate_hz * 120)) / rate_hz
    _, runs = read(stamped(style, times, np.random.default_rng(1)))
    assert [run.rate_hz for run in runs] == pytest.approx([rate_hz] * len(runs), rel=3e-4)
    assert [run.gap_s for run in runs] == [None] * len(runs)
    assert sum(len(run.values) for run in runs) == len(times)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("rate_hz", [100, 256, 800])
def test_a_long_outage_is_a_gap_of_its_length(style, rate_hz):
    times = np.arange(rate_hz * 200) / rate_hz
    kept = (times < 70) | (times >= 100)
    recording, runs = read(stamped(style, times, np.random.default_rng(2))[kept])
    assert recording.rate_hz == pytest.approx(rate_hz, rel=3e-4)
    assert [run.gap_s for run in runs if run.gap_s] == pytest.approx([30], abs=0.1)


@pytest.mark.parametrize("style", ["exact", "milliseconds"])
@pytest.mark.parametrize("rate_hz", [100, 256])
@pytest.mark.parametrize("share", [0.0002, 0.01, 0.2])
def test_dropped_rows_leave_the_others_in_their_places(style, rate_hz, share):
    rng = np.random.default_rng(3)
    places = np.flatnonzero((rng.random(30_000) > share) | (np.arange(30_000) < 2))
    stamps = stamped(style, np.arange(30_000) / rate_hz, rng)[places]
    recording, (run,) = read(stamps, numbers=places.astype(float))
    assert recording.rate_hz == pytest.approx(rate_hz, rel=1e-5)
    assert np.flatnonzero(np.isfinite(run.values[:, 0])).tolist() == places.tolist()


def test_a_row_dropped_like_clockwork_does_not_lower_the_rate():
    places = np.flatnonzero(np.arange(20_000) % 50 != 49)
    recording, _ = read(places / 200)
    assert recording.rate_hz == 200


def test_a_clock_set_back_is_a_gap_of_unknown_length():
    _, runs = read(np.r_[np.arange(5000), np.arange(3000)] / 100)
    assert [(len(run.values), run.gap_s) for run in runs] == [(5000, None), (3000, math.inf)]


def test_a_row_written_twice_counts_once():
    places = np.sort(np.r_[np.arange(5000), 700, 3000])
    _, (run,) = read(places / 100, numbers=places.astype(float))
    assert run.values[:, 0].tolist() == list(range(5000))


def test_one_garbled_stamp_changes_nothing():
    stamps = np.arange(9000) / 100
    stamps[[0, 4000, 6000]] = np.nan, 4e5, 0
    recording, runs = read(stamps)
    assert recording.rate_hz == 100
    assert [(len(run.values), run.gap_s) for run in runs] == [(9000, None)]


def test_a_drifting_clock_is_followed_through_a_long_file():
    rates = np.linspace(200, 201, 400_000)
    _, runs = read(np.round(np.cumsum(1 / rates), 4))
    assert [runs[0].rate_hz, runs[-1].rate_hz] == pytest.approx([200, 201], abs=0.1)
    assert {run.gap_s for run in runs} == {None}


@pytest.mark.parametrize(
    ("heading", "stamps"),
    [
        ("time [ms]", np.arange(3000) * 5.0),
        ("time_us", np.arange(3000) * 5000.0),
        ("millis", np.arange(3000) * 5.0),
        ("timestamp", 1.7e12 + np.arange(3000) * 5.0),
        ("timestamp", 1.7e18 + np.arange(3000) * 5e6),
        ("Date", 45_000.5 + np.arange(3000) / 200 / 86400),
    ],
)
def test_the_unit_of_time_comes_from_the_heading_or_the_epoch(heading, stamps):
    assert read(stamps, heading=heading)[0].rate_hz == pytest.approx(200, rel=1e-6)


def test_whole_numbers_with_no_unit_need_a_rate_to_tell_what_they_are():
    with pytest.raises(InputError, match="--rate"):
        read(np.arange(3000) * 5.0)
    assert read(np.arange(3000) * 5.0, 200)[0].rate_hz == 200
    assert read(np.arange(3000) * 1.0, 256)[0].rate_hz == 256


@pytest.mark.parametrize("given_hz", [100, 250, 256.8])
def test_a_rate_that_contradicts_the_stamps_is_refused(given_hz):
    with pytest.raises(InputError, match=rf"--rate {given_hz} contradicts .* 256 Hz"):
        read(np.round(np.arange(9000) / 256, 3), given_hz)


def test_rows_newest_first_are_refused():
    with pytest.raises(InputError, match="oldest first"):
        read(np.arange(3000)[::-1] / 100)


@pytest.mark.parametrize("second_hz", [50, 90, 200])
def test_a_rate_that_changes_midway_is_never_averaged(second_hz):
    stamps = np.r_[np.arange(9000) / 100, 90 + np.arange(7000) / second_hz]
    try:
        _, runs = read(stamps)
    except InputError as error:
        message = str(error)
    else:
        message = "one rate" if {round(run.rate_hz, 3) for run in runs} <= {100, 200} else runs
    assert "one rate" in message
