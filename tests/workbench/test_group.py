import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import pdist, squareform

from edge_node.recordings.npz import write_npz
from edge_node.sources.selection import parse_sensors
from models.structures.arch import AMBIENT_RATE_HZ, arch_joint
from models.structures.recording import record
from models.structures.scenario import Scenario
from models.structures.weather import climate
from runtime.errors import InputError
from workbench.commands.group import command
from workbench.grouping import sensors_option, silhouette


def ambient(designs):
    scenarios = [
        Scenario(arch_joint(1, joint, design), climate(1), flow=0.0)
        for joint, design in enumerate(designs)
    ]
    return [record(scenario, 0, 60, ["A2z"], AMBIENT_RATE_HZ)[:, 0] for scenario in scenarios]


def groups(*words):
    result = CliRunner().invoke(command, [*map(str, words), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_joints_are_grouped_by_their_design_and_a_dead_one_is_left_out(tmp_path, caplog):
    channels = [*ambient([0, 0, 0, 1, 2, 1, 1, 2, 2, 0]), np.zeros(90_000)]
    np.save(tmp_path / "night.npy", np.column_stack(channels))
    found = groups(tmp_path / "night.npy", "--rate", 1500)
    assert [row["sensors"] for row in found] == ["A1-A3,A10", "A4,A6,A7", "A5,A8,A9"]
    assert "no vibration: A11" in caplog.text


def test_files_can_be_grouped(tmp_path):
    paths = [tmp_path / f"{joint}.npz" for joint in range(4)]
    for path, samples in zip(paths, ambient([0, 1, 0, 1]), strict=True):
        write_npz(path, {"middle": samples}, rate_hz=AMBIENT_RATE_HZ)
    assert groups(*paths, "--by-file")[0]["members"] == [str(paths[0]), str(paths[2])]
    with pytest.raises(InputError, match="three or more sensors"):
        groups(*paths)


def test_sensors_that_differ_only_by_noise_are_one_group(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(20_000, 8)))
    assert [row["sensors"] for row in groups(tmp_path / "noise.npy", "--rate", 200)] == ["A1-A8"]


def test_the_silhouette_matches_a_worked_example():
    distances = squareform(pdist([[0.0], [1.0], [5.0]]))
    assert silhouette(distances, np.array([0, 0, 1])) == pytest.approx((4 / 5 + 3 / 4 + 0) / 3)


def test_the_printed_option_reads_back_as_the_same_sensors():
    names = ("A8", "A9", "A10", "B11", "C01", "C02", "C03", "FRC-1", "FRC-2", "FRC-3", "ref_x")
    assert parse_sensors(sensors_option(names)) == names
