"""Trains on a two-mode structure that owes nothing to the project's simulator."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from scipy.signal import lfilter

from edge_node.classifier.model import Model
from edge_node.recordings.npz import write_npz
from models.hcg.card import ModelCard
from models.hcg.classifier import fit
from models.hcg.descent import Schedule
from models.structures.decks import cable_stayed_bridge
from runtime.errors import InputError
from workbench.commands.hcg import command
from workbench.hcg.dataset import cut_dataset
from workbench.hcg.demo_model import DEMO_MODEL
from workbench.hcg.parity import ParityError, check_parity
from workbench.hcg.prediction import predict
from workbench.hcg.survey import Surveyor, choose_window, find_classes
from workbench.labelled_set import labelled_record

STATES = {"sound": 1.0, "loose $bolt [red]": 0.95, "cracked": 0.88}
RATE_HZ = 100


def vibrate(stiffness, seconds, seed, rate_hz=RATE_HZ):
    rng, count = np.random.default_rng(seed), int(seconds * rate_hz)
    modes = []
    for hz in (7 * stiffness, 19 * stiffness):
        turn = 2 * np.pi * hz / rate_hz
        decay = np.exp(-0.01 * turn)
        poles = [1, -2 * decay * np.cos(turn), decay**2]
        modes.append(lfilter([turn], poles, rng.standard_normal(count + 1000))[1000:])
    motion = np.column_stack(modes) @ [[1, 0.6, 0.2], [-0.5, 0.4, 1]]
    return (motion + 0.5 * rng.standard_normal((count, 3))) * rng.uniform(0.1, 10)


def write_classes(folder, counts, seconds=30, rate_hz=RATE_HZ):
    for number, ((label, stiffness), count) in enumerate(zip(STATES.items(), counts, strict=False)):
        (folder / label).mkdir()
        for index in range(count):
            samples = vibrate(stiffness, seconds, [number, index], rate_hz)
            np.save(folder / label / f"{index}.npy", samples)
    return folder


def hcg(*words):
    return CliRunner().invoke(command, list(map(str, words)), standalone_mode=False)


def survey(folder, rate_hz=RATE_HZ):
    surveyor = Surveyor(None, rate_hz)
    return {k: list(map(surveyor.measure, paths)) for k, paths in find_classes(folder).items()}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = write_classes(tmp_path_factory.mktemp("records"), (16, 4, 2))
    result = hcg("train", folder, "--out", folder / "m.onnx", "--rate", RATE_HZ, "--json")
    assert result.exception is None
    return json.loads(result.stdout)


@pytest.fixture
def judge(report, tmp_path):
    def run(*records, rate_hz=RATE_HZ):
        files = [tmp_path / f"{index}.npy" for index in range(len(records))]
        for file, samples in zip(files, records, strict=True):
            np.save(file, samples)
        result = hcg("predict", report["model"], *files, "--rate", rate_hz, "--json")
        return [json.loads(line) for line in result.stdout.splitlines()], result

    return run


def test_training_reports_held_out_figures_parity_and_a_picture(report):
    assert min(report[name] for name in ("accuracy", "precision", "recall", "f1")) > 0.9
    assert list(report["parity"]) == ["1", "7", "64"]
    assert max(report["parity"].values()) < 1e-4
    assert (report["split_by_time"], report["simulated"]) == (["cracked"], False)
    assert Path(report["picture"]).read_bytes().startswith(b"\x89PNG")
    assert b"network.py" not in Path(report["model"]).read_bytes()


def test_unseen_records_of_even_the_rarest_class_are_named_and_familiar(judge):
    for label, stiffness in STATES.items():
        lines, _ = judge(*(vibrate(stiffness, 4, seed) for seed in range(100, 120)))
        assert sum(line["label"] == label and line["familiar"] for line in lines) >= 18
        assert sum(lines[0]["probabilities"].values()) == pytest.approx(1)


def test_unfamiliar_input_is_recognised(judge):
    sound = vibrate(1, 4, 0)
    gapped = sound.copy()
    gapped[:, 1] = np.nan
    noise = np.random.default_rng(0).standard_normal(sound.shape)
    lines, _ = judge(vibrate(0.7, 4, 0), noise, sound * [1, 0, 1], 0 * sound, gapped)
    assert [line["familiar"] for line in lines] == [False] * 5


def test_a_bad_file_is_named_and_does_not_stop_the_rest(judge):
    sound = vibrate(1, 4, 0)
    lines, result = judge(sound[:150], sound[:, :2], sound)
    assert [line["label"] for line in lines] == ["sound"]
    short, narrow = result.stderr.splitlines()
    assert "0.npy has no unbroken 4 s" in short
    assert "no channel 'A3'" in narrow
    assert result.return_value == 2
    assert "100 Hz or more" in judge(sound, rate_hz=50)[1].stderr


def test_a_file_that_differs_from_torch_fails_the_export():
    model = Model(DEMO_MODEL.read_bytes())

    def nearly(batch):
        probabilities, novelty = map(torch.from_numpy, model.run(batch.numpy()))
        return probabilities + 2e-4 * (len(batch) == 7), novelty

    with pytest.raises(ParityError, match="batch size 7"):
        check_parity(nearly, model, torch.randn(3, model.card.window_samples, 4))


def test_the_papers_preset_reads_samples_and_learns_with_the_papers_loss():
    torch.set_num_threads(1)
    records = torch.arange(40)
    samples = torch.tensor(np.stack([vibrate(1 + i % 2, 0.64, i) for i in range(60)])).float()
    schedule = Schedule("squared-error", epochs=2, batch_size=16)
    network = fit(samples[:40], records % 2, records, schedule, paper=True)
    assert network.network.convolutions[1].in_channels == 3
    assert (network(samples[40:])[0].argmax(dim=1) == torch.arange(20) % 2).sum() >= 18


def test_the_demos_model_knows_its_bridge_without_torch(tmp_path):
    model, path = Model(DEMO_MODEL.read_bytes()), tmp_path / "record.npz"
    bridge, channels = cable_stayed_bridge(), model.card.channels
    for state in ("healthy", "car", "bus"):
        samples = labelled_record(bridge, state, 240, 7, 0, channels)
        write_npz(path, dict(zip(channels, samples.T, strict=True)), rate_hz=bridge.rate_hz)
        line = predict(model, str(path))
        assert (line["label"], line["familiar"], line["simulated"]) == (state, True, True)
    script = (
        "import sys; sys.modules.update(torch=None, onnx=None); import workbench.cli as c; c.main()"
    )

    def bare(*words):
        words = [sys.executable, "-c", script, "hcg", *words]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    assert "bus (100%; model trained on simulated data)" in bare("predict", DEMO_MODEL, path).stdout
    refusal = bare("train", tmp_path, "--out", tmp_path / "m.onnx")
    assert refusal.returncode == 2
    assert "[hcg]" in refusal.stderr


def test_an_empty_band_is_dropped_and_short_records_shorten_the_window(tmp_path):
    rate_hz, length = choose_window(survey(write_classes(tmp_path, (12, 12), 2, 2000), 2000), None)
    assert 2 * 19 < rate_hz < 500
    assert length == int(2 * rate_hz)


def test_stretches_of_a_single_record_share_no_sample(tmp_path):
    classes = survey(write_classes(tmp_path, (1, 1), 60))
    card = ModelCard(
        labels=tuple(classes),
        channels=("A1", "A2", "A3"),
        rate_hz=RATE_HZ,
        window_samples=400,
        simulated=False,
    )
    data = cut_dataset(classes, card, lambda: None)
    stretches = [data.samples[data.records == r].reshape(-1, 3).unique(dim=0) for r in range(10)]
    assert min(map(len, stretches)) > 400
    assert len(torch.cat(stretches).unique(dim=0)) == sum(map(len, stretches))


@pytest.mark.parametrize(
    ("counts", "spoil", "words", "reason"),
    [
        ((3,), None, [], "has 1 sub-folders"),
        ((3, 0), None, [], "holds no recording"),
        ((3, 3), lambda f: (f / "sound").rename(f / "unknown"), [], "rename the folder"),
        ((3, 3), lambda f: np.save(f / "sound/9.npy", np.ones((900, 2))), [], "9.npy has channels"),
        ((3, 1), None, ["--window", 25], "too few"),
        ((3, 3), None, ["--window", 60], "lasts the window's 60 s"),
        ((3, 3), None, ["--window", 0.1], "needs 64 or more"),
        ((3, 3), None, ["--out", "absent/m.onnx"], "not a writable folder"),
    ],
)
def test_a_bad_training_set_is_refused_with_its_cause(tmp_path, counts, spoil, words, reason):
    write_classes(tmp_path, counts)
    if spoil:
        spoil(tmp_path)
    result = hcg("train", tmp_path, "--out", tmp_path / "m.onnx", "--rate", RATE_HZ, *words)
    assert isinstance(result.exception, InputError)
    assert reason in str(result.exception)
    assert not (tmp_path / "m.onnx").exists()
