import json
import subprocess
import sys

import numpy as np
import pytest


def inspect(*words):
    program = "from workbench.cli import main; main()"
    command = [sys.executable, "-c", program, "inspect", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_json_gives_the_rate_and_each_rms_about_the_mean_in_the_files_unit(tmp_path):
    rows = [f"{i / 50},{1 + 0.25 * (-1) ** i},{'' if i == 9 else 7}" for i in range(200)]
    (tmp_path / "a.csv").write_text("\n".join(["time,A1 [g],Force [kN]", *rows]))
    found = json.loads(inspect(tmp_path / "a.csv", "--json").stdout)
    assert (found["rate_hz"], found["samples"]) == (50, 200)
    channels = [(c["name"], c["unit"], c["rms"], c["missing"]) for c in found["channels"]]
    assert channels == [("A1", "g", pytest.approx(0.25), 0), ("Force", "kN", 0, 1)]


def test_names_in_the_table_stay_text(tmp_path):
    np.savez(tmp_path / "a.npz", **{"[red]x\x1b[2J": np.arange(50.0)})
    assert r"[red]x\x1b[2J" in inspect(tmp_path / "a.npz", "--rate", 10).stdout


@pytest.mark.parametrize(("name", "cause"), [("a.npy", "--rate"), ("b.npy", "no such file")])
def test_bad_input_is_one_line_and_status_2(tmp_path, name, cause):
    np.save(tmp_path / "a.npy", np.zeros((50, 2)))
    result = inspect(tmp_path / name, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
