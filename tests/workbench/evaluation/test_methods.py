"""The evaluation's own instruments must be right, and its rivals given a real chance."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from edge_node.detection.judge import Reading
from edge_node.detection.settings import MonitorSettings
from edge_node.stream import Batch
from models.structures.decks import cable_stayed_bridge
from models.structures.frame import iasc_asce_frame
from models.structures.scenario import Episode, Scenario
from models.structures.weather import climate
from workbench.evaluation import autoregressive, conditions
from workbench.evaluation.contest import Contest
from workbench.evaluation.experiments.measured import lower_resonance
from workbench.evaluation.readings import Calibration, Truth
from workbench.evaluation.site import in_fours, stream
from workbench.evaluation.trials import DEFAULT, HEALTHY, Trial


def test_ar_coefficients_recover_a_known_process():
    noise = np.random.default_rng(0).normal(size=(100_000, 1))
    samples = lfilter([1], [1, -1.2, 0.7], noise, axis=0).astype(np.float32)
    (found,) = autoregressive.coefficients(Batch(samples, 100.0), 50.0, triaxial=False)
    np.testing.assert_allclose(found[:4], [1.2, -0.7, 0, 0], atol=0.02)


def test_lowering_a_resonance_moves_it_and_no_other():
    time_s = np.arange(25_600)[:, None] / 256
    tones = np.sin(2 * np.pi * 4 * time_s) + np.sin(2 * np.pi * 4.75 * time_s)
    spectrum = abs(np.fft.rfft(lower_resonance(tones, 256, 4.0, 1.0)[:, 0]))
    assert sorted(np.argsort(spectrum)[-2:] / 100) == [3.96, 4.75]


def test_a_record_is_made_at_the_temperature_asked_for():
    record = conditions.record_at(np.random.default_rng(0), cable_stayed_bridge(), -4.0)
    assert conditions.describe(record)["°C"] == pytest.approx(-4.0)


def test_simulated_readings_keep_the_bias_scatter_and_blanks_of_the_real_ones():
    rng = np.random.default_rng(0)
    truth = Truth.of(Scenario(cable_stayed_bridge(), climate(0)), np.arange(400) * 900.0)
    reference_hz = np.exp(truth.log_hz[0, [0, 5]] / 100)
    exact = truth.log_hz[:, [0, 5]] - truth.log_hz[0, [0, 5]]
    sigma = np.where(np.outer(truth.busy < 0.3, [True, False]), np.nan, 0.1)
    shifts = exact - 0.4 * truth.busy[:, None] + [2, 1] * sigma * rng.normal(size=exact.shape)
    blank = np.zeros(2, bool), np.full(2, np.nan)
    real = [Reading(row, s, np.nan, *blank) for row, s in zip(shifts, sigma, strict=True)]
    made = Calibration.fit(reference_hz, real, truth).simulate(truth, rng)
    errors = np.array([r.shifts_pct for r in made]) - exact + 0.4 * truth.busy[:, None]
    np.testing.assert_allclose(np.nanmean(errors, axis=0), 0, atol=0.05)
    np.testing.assert_allclose(np.nanstd(errors, axis=0), [0.2, 0.1], rtol=0.2)
    assert np.mean(np.isnan(errors) != np.isnan(shifts)) < 0.03


def test_every_method_judges_every_node_and_gross_damage_is_seen():
    frame = iasc_asce_frame()
    sound = Scenario(frame, climate(0))
    channels = frame.channels[8:]
    contest = Contest([(channels, in_fours(8))], 100.0, MonitorSettings())
    contest.learn([stream(sound, 0, 1200, channels=channels)], batches_per_record=30)
    broken = replace(sound, episodes=(Episode(frame.damages["pattern2"]),))
    healthy, damaged = (
        contest.judge(0, list(stream(scenario, 1500, channels=channels)), Trial(0, case))
        for scenario, case in [(sound, HEALTHY), (broken, "pattern2")]
    )
    assert len({(t.method, t.node) for t in damaged}) == 7 * 2
    assert not any(t.alarm for t in healthy if t.method == DEFAULT)
    assert all(t.alarm for t in damaged if t.method in (DEFAULT, autoregressive.METHOD))
