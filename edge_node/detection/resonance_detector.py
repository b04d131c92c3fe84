"""The default method: a reference of resonances, readings of their shifts, and a judge of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_node.detection import parts
from edge_node.detection.alarm import LARGE_PCT
from edge_node.detection.expectation import Expectation, training_set
from edge_node.detection.finding import Finding
from edge_node.detection.judge import Judge, Memory, Reading
from edge_node.detection.stretch import FULL_S, Stretch
from models import experience as lived
from models import personalisation, spectra
from models.arrays import Flags, Floats, Weights
from models.experience import Experience
from models.personalisation import TrainingSet
from models.reference import HALF_BAND, Reference, band, find_reference, log_power, needles, sharpen
from models.tracking import Sighting, Tracker

_SEEN_SHARE = 0.5
_STEADY_SHARE = 0.85
_LIKE_SHAKING_DB = 7.0
_PCT_PER_DB = 0.01


@dataclass(frozen=True)
class Basis:
    reference: Reference
    steady: Flags
    """Resonances seen in nearly all of the baseline."""
    dependable: Flags
    """Resonances so plain in all of the baseline that their absence means something."""


class ResonanceDetector:
    def __init__(self, basis: Basis, judge: Judge) -> None:
        self.basis = basis
        self.judge = judge
        self._trackers: dict[bytes, Tracker] = {}

    @classmethod
    def learn(cls, records: Sequence[Stretch], usable: Flags) -> "ResonanceDetector | None":
        """None where the records show no steady resonance."""
        top_bin = min(record.top_bin for record in records)
        cross = np.array([record.cross for record in records])
        envelope = np.mean([record.envelope for record in records], axis=0)
        reference = find_reference(
            cross, envelope, usable, sum(record.data_s for record in records)
        )
        reference = reference.keep(reference.peaks < top_bin - 10)
        for sharpened in (False, True):
            if not len(reference.peaks):
                return None
            tracker = Tracker(reference, usable)
            seen = [tracker.sight(record.cross, record.data_s) for record in records]
            shifts = np.array([sighting.shifts_pct for sighting in seen])
            share = np.isfinite(shifts).mean(axis=0)
            often = share >= _SEEN_SHARE
            if not sharpened:
                reference = sharpen(reference, cross, shifts)
                # A tone too weak to be removed is narrow, and comes and goes with its machine.
                reference = reference.keep(often & ~(needles(reference) & (share < _STEADY_SHARE)))
        rows = np.isfinite(shifts[:, often]).any(axis=1)
        if not rows.any():
            return None
        sigma = np.array([sighting.sigma_pct for sighting in seen])
        temperature_c = np.array([record.temperature_c for record in records])[rows]
        known = lived.from_baseline(shifts[rows][:, often], sigma[rows][:, often], temperature_c)
        weakest = np.min([sighting.strength for sighting in seen], axis=0)[often]
        plain = (weakest > 0.55) & (tracker.prominence[often] > 2)
        reference = reference.keep(often)
        personal = personalisation.train_alone(training_set(reference.frequency_hz, known))
        basis = Basis(reference, share[often] >= _STEADY_SHARE, plain)
        return cls(basis, Judge(Expectation(reference.frequency_hz, known, personal)))

    @classmethod
    def restore(cls, stored: parts.Stored, personal: Weights) -> "ResonanceDetector":
        basis = stored.read("basis", Basis)
        known, memory = stored.read("experience", Experience), stored.read("memory", Memory)
        return cls(basis, Judge(Expectation(basis.reference.frequency_hz, known, personal), memory))

    def __copy__(self) -> "ResonanceDetector":
        """With the same knowledge and none of the memory."""
        other = ResonanceDetector(self.basis, Judge(self.judge.expectation))
        other._trackers = self._trackers
        return other

    def state(self) -> dict[str, object]:
        known = self.judge.expectation.experience
        return {"basis": self.basis, "experience": known, "memory": self.judge.memory}

    @property
    def personal(self) -> Weights:
        return self.judge.expectation.personal

    def adopt(self, personal: Weights) -> None:
        self.judge.adopt(personal)

    def training_set(self) -> TrainingSet:
        return self.judge.expectation.training_set

    def forget_recent(self) -> None:
        self.judge.forget_recent()

    def read(self, stretch: Stretch) -> Reading | None:
        """None where no resonance can be seen, and none is seen to be gone."""
        tracker = self._tracker(stretch.usable)
        in_range = self.basis.reference.peaks < stretch.top_bin - 10
        sighting = tracker.sight(stretch.cross, stretch.data_s, in_range)
        vanished = self._vanished(sighting, tracker, stretch)
        if not (np.isfinite(sighting.shifts_pct) | vanished).any():
            return None
        # Traffic far heavier than the baseline's brings a mass of its own.
        load_pct = _PCT_PER_DB * min(15.0, max(0.0, stretch.shaking_db - _LIKE_SHAKING_DB))
        factor = self.judge.expectation.experience.factor
        return Reading(
            sighting.shifts_pct,
            np.hypot(sighting.sigma_pct, load_pct / factor),
            stretch.temperature_c,
            vanished,
            sighting.far_pct,
        )

    def examine(
        self, stretch: Stretch, now_s: float, step_s: float, *, full: bool
    ) -> Finding | None:
        reading = self.read(stretch)
        return None if reading is None else self.judge.consider(reading, now_s, step_s, full=full)

    def sensor_changes_pct(self, stretch: Stretch, finding: Finding) -> Floats:
        """Per channel: the unexplained shift of the resonances, weighted by how much each moves it.

        A change shifts most the modes that move most where it is. The load's slope with frequency
        is taken out of the weights, which leaves the mode shapes.
        """
        reference, channels = self.basis.reference, len(stretch.usable)
        known = [r.unexplained_pct is not None or r.vanished for r in finding.resonances]
        moved_pct = np.abs(
            [r.unexplained_pct or LARGE_PCT / 2 * r.vanished for r in finding.resonances]
        )
        power = reference.bands[:, :channels, HALF_BAND] * (reference.shapes != 0) * stretch.usable
        power = power * np.exp(stretch.envelope[reference.peaks, None], dtype=float)
        trend = np.column_stack([np.ones(len(power)), reference.peaks])
        felt = np.flatnonzero(power.any(axis=1))
        load = trend @ np.linalg.lstsq(trend[felt], np.log(power[felt].sum(axis=1)))[0]
        weights = np.sqrt(power / np.exp(load)[:, None]) * np.array(known)[:, None]
        result: Floats = moved_pct @ weights / (weights.sum(axis=0) + 1e-9)
        return result

    def _tracker(self, usable: Flags) -> Tracker:
        key = usable.tobytes()
        if key not in self._trackers:
            if len(self._trackers) >= 8:
                self._trackers.clear()
            self._trackers[key] = Tracker(self.basis.reference, usable)
        return self._trackers[key]

    def _vanished(self, sighting: Sighting, tracker: Tracker, stretch: Stretch) -> Flags:
        """Missing although well excited. Either a new peak stands in its stead, or the structure is
        shaken much as in the baseline and the nearest resonances on its sensors are as strong as
        ever. One lone vehicle at night may leave any resonance at rest."""
        reference, dependable = self.basis.reference, self.basis.dependable
        missing = self.basis.steady & (sighting.strength == 0) & (tracker.prominence > 1)
        convincing = sighting.far_quality > (0.65 if stretch.shaking_db > -12 else 0.75)
        vanished: Flags = missing & np.isfinite(sighting.far_pct) & convincing
        vanished &= stretch.data_s >= 28
        if stretch.data_s < FULL_S or abs(stretch.shaking_db) > _LIKE_SHAKING_DB:
            return vanished
        shapes = abs(reference.shapes) * stretch.usable
        for k in np.flatnonzero(missing & ~vanished & dependable & (tracker.prominence > 3)):
            same = dependable & (shapes @ shapes[k] > 0.5) & (np.arange(len(shapes)) != k)
            distance = abs(reference.peaks - reference.peaks[k])[same]
            neighbours = sighting.strength[same][np.argsort(distance)[:2]]
            if len(neighbours) and (neighbours > 0.75).all():
                vanished[k] = not self._in_own_spectra(int(k), sighting, stretch)
        return vanished

    def _in_own_spectra(self, k: int, sighting: Sighting, stretch: Stretch) -> bool:
        """A sensor put back the wrong way up cancels a peak that each channel alone still has."""
        reference = self.basis.reference
        weights = (reference.shapes[k] * reference.scale * stretch.usable) ** 2
        at = reference.peaks[k] + round(np.nanmedian(sighting.shifts_pct) / spectra.BIN_PCT)
        now, then = (
            log_power(weights @ cross[: len(weights)])
            for cross in (band(stretch.cross, at), reference.bands[k])
        )
        heights = [c[HALF_BAND - 3 : HALF_BAND + 4].max() - np.median(c) for c in (now, then)]
        return bool(heights[0] > 0.6 * heights[1])
