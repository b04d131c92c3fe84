"""The units and the install script, under a scratch root."""

import configparser
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from aggregator.cli import command as site_command
from edge_node.cli import command as node_command
from workbench.provisioning import actions

DEPLOY = Path(__file__).parents[2] / "deploy"
UNITS = sorted((DEPLOY / "systemd").glob("*.service"))


def run(*words, **options):
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)


def service(name):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read(DEPLOY / "systemd" / f"spanwatch-{name}.service")
    return parser["Service"]


def test_systemd_finds_nothing_wrong_with_the_units(tmp_path):
    # The programs must exist; the broker's is stood in for, since Mosquitto may be absent.
    for unit in UNITS:
        text = unit.read_text().replace("/opt/spanwatch/current", sys.prefix)
        (tmp_path / unit.name).write_text(text.replace("/usr/sbin/mosquitto", "/bin/true"))
    result = run("systemd-analyze", "verify", *tmp_path.iterdir())
    assert (len(UNITS), result.returncode, result.stdout + result.stderr) == (3, 0, "")


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_each_unit_is_well_confined(unit):
    report = run("systemd-analyze", "security", "--offline=true", unit).stdout
    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) <= 2.5


@pytest.mark.parametrize(("status", "left"), [("1", "damaged.db"), ("KILL", "mosquitto.db")])
def test_the_brokers_database_is_put_aside_only_when_it_refuses_to_start(tmp_path, status, left):
    (tmp_path / "mosquitto.db").touch()
    line = service("broker")["ExecStopPost"].lstrip("-").replace("$$", "$")
    run("sh", "-c", line, env=os.environ | {"EXIT_STATUS": status, "STATE_DIRECTORY": tmp_path})
    assert [path.name for path in tmp_path.iterdir()] == [left]


@pytest.fixture
def site(tmp_path):
    members = actions.newcomers(["n1=A1-A4", "n2=A5-A8"], None, [], [])
    actions.init(tmp_path / "a site", "quay", ["gw.example.org"], 8883, None, members, 30, False)
    return tmp_path / "a site"


def install(root, *words):
    return run(DEPLOY / "install.sh", "--root", root, "--python", sys.executable, *words)


def test_each_folder_lands_where_its_unit_looks_and_is_private(tmp_path, site):
    root = tmp_path / "root"
    for _ in range(2):
        result = install(root, "--keep-software", *(site / f for f in ("broker", "aggregator")))
        assert result.returncode == 0, result.stderr
    enabled = root / "etc/systemd/system/multi-user.target.wants"
    assert not (enabled / "spanwatch-node.service").is_symlink()
    assert install(root, "--keep-software", site / "nodes/n1").returncode == 0
    users = dict(re.findall(r"(?m)^([^:]+):x:(\d+)", (root / "etc/passwd").read_text()))
    for role in ("node", "aggregator", "broker"):
        settings = root / service(role)["ExecStart"].split()[-1].lstrip("/")
        owner = int(users[service(role)["User"]]) if os.geteuid() == 0 else os.geteuid()
        files = [path.stat() for path in settings.parent.iterdir()]
        assert settings.is_file()
        assert {(file.st_uid, file.st_mode & 0o777) for file in files} == {(owner, 0o600)}
        assert (enabled / f"spanwatch-{role}.service").is_symlink()
    paths = re.findall(
        r"(?m)^\w+ (/.*)", (root / "etc/spanwatch/broker/mosquitto.conf").read_text()
    )
    assert paths.pop() == f"/var/lib/{service('broker')['StateDirectory']}/"
    assert [(root / path.lstrip("/")).is_file() for path in paths] == [True] * 5


def test_settings_edited_on_the_machine_are_not_lost(tmp_path, site):
    install(tmp_path / "root", "--keep-software", site / "nodes/n1")
    settings = tmp_path / "root/etc/spanwatch/node/node.toml"
    settings.write_text("edited")
    install(tmp_path / "root", "--keep-software", site / "nodes/n1")
    assert settings.read_text() == "edited"
    (site / "nodes/n1/node.toml").write_text("edited in the site's folder")
    assert "warning" in install(tmp_path / "root", "--keep-software", site / "nodes/n1").stderr
    assert settings.with_name("node.toml.edited").read_text() == "edited"
    assert settings.read_text() == (site / "nodes/n1/node.toml").read_text()


@pytest.mark.parametrize(
    ("folders", "cause"), [(["authority"], "holds no"), (["nodes/n1", "nodes/n2"], "second node")]
)
def test_a_wrong_folder_is_refused_before_anything_changes(tmp_path, site, folders, cause):
    result = install(tmp_path / "root", *(site / folder for folder in folders))
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert not (tmp_path / "root").exists()


def wheel(folder, version, body):
    """A package with no dependencies, so that the test needs no network."""
    path, info = folder / f"probe-{version}-py3-none-any.whl", f"probe-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("probe.py", f"def main(): {body}")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: probe\nVersion: {version}"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\nedge-node = probe:main")
        archive.writestr(f"{info}/RECORD", "")
    return path


def test_an_upgrade_replaces_the_software_only_if_the_new_one_starts(tmp_path):
    root = tmp_path / "root"
    seen = []
    for version, body in enumerate(["print('old')", "return 1", "print('new')"]):
        status = install(root, "--package", wheel(tmp_path, version, body)).returncode
        seen.append((status, run(root / "opt/spanwatch/current/bin/edge-node").stdout.strip()))
    assert seen == [(0, "old"), (2, "old"), (0, "new")]
    assert len(list((root / "opt/spanwatch/releases").iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "folder", "command"),
    [("node.toml", "nodes/n1", node_command), ("aggregator.toml", "aggregator", site_command)],
)
def test_the_examples_are_accepted_and_extend_the_provisioned_settings(site, name, folder, command):
    path, example = site / folder / name, (DEPLOY / "examples" / name).read_text()
    assert tomllib.loads(path.read_text()).keys() < tomllib.loads(example).keys()
    path.write_text(example)
    assert (
        command.make_context(name, ["--config", str(path)]).params["ca"] == path.parent / "ca.crt"
    )
